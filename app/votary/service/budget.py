"""A bound on the bytes of all requests and answers that one worker holds at once."""

from votary.errors import BusyError


class Budget:
    """Used only on the event loop, so it needs no lock."""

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
        """Uploads may fill only half, so that those already taken in can be answered."""
        self._check(size, self._budget.size // 2)

    def add_upload(self, size: int) -> None:
        self.check_upload(size)
        self._add(size)

    def add_answer(self, size: int) -> None:
        if self._budget.used > self._held:  # Alone, any answer that could be made can be sent.
            self._check(size, self._budget.size)
        self._add(size)

    def release(self) -> None:
        self._budget.used -= self._held
        self._held = 0

    def _add(self, size: int) -> None:
        self._budget.used += size
        self._held += size

    def _check(self, size: int, limit: int) -> None:
        if self._budget.used + size > limit:
            raise BusyError(
                f"The bodies in flight fill the server's budget of {limit / 2**20:,.0f} MB. "
                "Try again shortly."
            )
