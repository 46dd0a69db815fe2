"""A bound on the bytes of all requests and answers that one worker holds at once."""

from votary.errors import BusyError
from votary.service.settings import MEGABYTE


class Budget:
    """The bytes allowed and the bytes in use. Only the event loop uses it, so it has no lock."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.used = 0


class Claim:
    """One request's part of a budget."""

    __slots__ = ("_budget", "_held")

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._held = 0

    def check_upload(self, size: int) -> None:
        """Refuse an upload of so many bytes if there is no room for it.

        Uploads may fill only half of the budget, so that those already taken can be answered.
        """
        self._check(size, self._budget.size // 2)

    def add_upload(self, size: int) -> None:
        """Claim room for more of an upload, or refuse it."""
        self.check_upload(size)
        self._add(size)

    def add_answer(self, size: int) -> None:
        """Claim room for an answer, or refuse it. A request that is alone is never refused."""
        others_hold_bytes = self._budget.used > self._held
        if others_hold_bytes:
            self._check(size, self._budget.size)
        self._add(size)

    def release(self) -> None:
        """Give back all that the request has claimed."""
        self._budget.used -= self._held
        self._held = 0

    def _add(self, size: int) -> None:
        self._budget.used += size
        self._held += size

    def _check(self, size: int, limit: int) -> None:
        if self._budget.used + size > limit:
            raise BusyError(
                f"The bodies in flight fill the server's budget of {limit / MEGABYTE:,.0f} MB. "
                "Try again shortly."
            )
