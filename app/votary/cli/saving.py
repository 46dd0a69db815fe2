"""What `train` and `import` do with a new model: store it, perhaps promote it, and show it."""

import shlex
import warnings
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from typer import Exit

from votary.cli.leaderboard import show_best_lines, show_leaderboard
from votary.cli.output import show_json, show_text, show_warning
from votary.cli.verdict import verdict_sentences
from votary.errors import InputError

if TYPE_CHECKING:
    from votary.python.model import Model
    from votary.store import Store
    from votary.training.options import TrainOptions
    from votary.workflows.promote import Promotion


@dataclass(frozen=True)
class _Saved:
    is_current: bool
    warnings: list[str] = field(default_factory=list)
    promotion: "Promotion | None" = None  # Of --promote-if-better.


@dataclass(frozen=True)
class Saving:
    store: "Store"
    promote: bool
    if_better: bool

    @classmethod
    def take_from(cls, given: dict[str, Any]) -> "Saving":
        """Remove its options from the given ones, which leaves those of training."""
        from votary.store import Store

        defaults = {"promote": True, "promote_if_better": False}
        switches = {name: given.pop(name, default) for name, default in defaults.items()}
        for name, value in switches.items():
            if not isinstance(value, bool):
                raise InputError(f"Option {name!r} must be true or false.")
        saving = cls(Store(given.pop("models", None)), *switches.values())
        if saving.if_better and not saving.promote:
            raise InputError("Give --promote-if-better or --no-promote, not both.")
        if saving.if_better and "test" not in given:
            raise InputError(
                "--promote-if-better needs --test: a table of rows that neither version has seen."
            )
        return saving

    def check(self, name: str, options: "TrainOptions") -> None:
        """Fail now, not after minutes of training."""
        from votary.workflows.promote import check_comparable

        self.store.check_writable()
        if self.if_better:
            check_comparable(self.store, name, options.test, options.read)

    def save_and_show(
        self, model: "Model", options: "TrainOptions", *, as_json: bool, full: bool
    ) -> None:
        saved = self._save(model, options)
        description, promotion = model.describe(), saved.promotion
        name, version = description["name"], description["version"]
        if as_json:
            show_json(description | ({"promotion": promotion} if promotion else {}))
        else:
            show_text("")
            for sentence in verdict_sentences(description, full=full):
                show_text(sentence, wrap=True)
        for warning in *description["warnings"], *saved.warnings:
            show_warning(warning)
        for note in description["notes"]:
            show_text(note, stderr=as_json, wrap=True)
        if not as_json:
            show_text("")
            (show_leaderboard if full else show_best_lines)(description)
        if promotion:
            show_text(promotion.reason, stderr=as_json, wrap=True)
        state = "It is now current" if saved.is_current else "It is not current"
        show_text(f"Saved {name} version {version} in {self.store.root}. {state}.", stderr=as_json)
        show_text(f"Next: {self._next_command(name, version, saved)}", stderr=as_json, style="bold")
        if promotion and not promotion.promoted:
            raise Exit(1)

    def _save(self, model: "Model", options: "TrainOptions") -> _Saved:
        from votary.workflows.promote import promote_if_better

        if self.if_better:
            version, name = (
                model.save(models=self.store.root, promote=False),
                model.describe()["name"],
            )
            promotion = promote_if_better(self.store, name, version, options.test, options.read)
            return _Saved(promotion.promoted, promotion.warnings, promotion)
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            model.save(models=self.store.root, promote=self.promote)
        return _Saved(self.promote, [str(warning.message) for warning in caught])

    def _next_command(self, name: str, version: int, saved: _Saved) -> str:
        from votary.store import Store

        words = ["serve", "--model", name] if saved.is_current else ["promote", name, str(version)]
        if saved.promotion and not saved.is_current:
            words = ["models", name]
        if self.store.root != Store().root:
            words += ["--models", str(self.store.root)]
        return shlex.join(["votary", *words])
