"""Write the reference of commands and server settings from the command line's own help.

Each page starts with text that is written by hand, and `MARK` shows where this script takes over.
"""

import inspect
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from typer.core import TyperCommand, TyperGroup, TyperOption
from typer.main import get_group

from votary.cli import app
from votary.service.settings import Settings

DOCS = Path(__file__).parent
MARK = "<!-- `make docs` writes the rest of this page. -->"
# An option that at least this many commands take is described among the common ones.
COMMON_FROM = 4
# A command that takes all the options of a set names the set.
SETS = {
    "usual": ["--json", "--models", "--trust-code"],
    "file": ["--separator", "--encoding", "--header", "--decimal", "--day-first", "--sheet"],
}


def pages() -> dict[Path, str]:
    """Return the text that each generated page should have."""
    commands = dict(commands_in(get_group(app)))
    sections = {
        DOCS / "commands.md": command_sections(commands),
        DOCS / "settings.md": [settings_table(commands["serve"])],
    }
    return {page: "\n\n".join([opening(page), *parts]) + "\n" for page, parts in sections.items()}


def opening(page: Path) -> str:
    """Return the part of a page that is written by hand."""
    return page.read_text(encoding="utf-8").partition(MARK)[0] + MARK


def commands_in(group: TyperGroup, prefix: str = "") -> Iterator[tuple[str, TyperCommand]]:
    """Yield each command with its whole name, such as `keys add`."""
    for name, command in group.commands.items():
        if isinstance(command, TyperGroup):
            yield from commands_in(command, f"{prefix}{name} ")
        else:
            yield prefix + name, command


def command_sections(commands: dict[str, TyperCommand]) -> Iterator[str]:
    """Yield the paragraphs of the commands' page, which describes each option only once."""
    uses = Counter(row(option) for command in commands.values() for option in options_of(command))
    described = [line for line, count in uses.items() if count >= COMMON_FROM]
    yield "## Common options"
    yield table(described)
    for name, flags in SETS.items():
        yield f"The *{name} options* are {in_sets(flags, {})}."
    settings = [row(option) for option in settings_of(commands["serve"])]
    for name, command in commands.items():
        yield f"## {name}"
        yield f"    {usage(name, command)}"
        yield " ".join(inspect.cleandoc(command.help).split())
        options = options_of(command)
        if set(settings) <= set(map(row, options)):
            yield "It takes all [the server's settings](settings.md)."
            options = [option for option in options if row(option) not in settings]
        known = [option.opts[0] for option in options if row(option) in described]
        new = [row(option) for option in options if row(option) not in described]
        if new:
            yield table(new)
        yield f"It also takes {in_sets(known, SETS)}."
        described += new


def in_sets(flags: list[str], sets: dict[str, list[str]]) -> str:
    """List some options, with a set's name in place of all its options."""
    whole = {name: own for name, own in sets.items() if set(own) <= set(flags)}
    others = [f"`{flag}`" for flag in flags if not any(flag in own for own in whole.values())]
    return ", ".join([*others, *(f"the {name} options" for name in whole)])


def settings_table(serve: TyperCommand) -> str:
    """Return the table of the server's options, each beside its variable."""
    lines = [f"| `VOTARY_{option.name.upper()}` {row(option)}" for option in settings_of(serve)]
    return "\n".join(["| Variable | Option | Meaning |", "|---|---|---|", *lines])


def options_of(command: TyperCommand) -> list[TyperOption]:
    return [parameter for parameter in command.params if isinstance(parameter, TyperOption)]


def settings_of(serve: TyperCommand) -> list[TyperOption]:
    return [option for option in options_of(serve) if option.name in Settings.model_fields]


def usage(name: str, command: TyperCommand) -> str:
    """Return a command with its arguments and the options that it requires."""
    options = options_of(command)
    arguments = [parameter.metavar for parameter in command.params if parameter not in options]
    required = [f"{option.opts[-1]} {option.metavar}" for option in options if option.required]
    return " ".join(["votary", name, *arguments, *required])


def row(option: TyperOption) -> str:
    """Return an option's line in a table."""
    value = "" if option.is_flag else f" {option.metavar or 'N'}"
    flags = ", ".join(f"`{flag}{value}`" for flag in [*option.opts, *option.secondary_opts])
    escaped = flags.replace("|", "\\|")
    return f"| {escaped} | {option.help} |"


def table(rows: Iterable[str]) -> str:
    return "\n".join(["| Option | Meaning |", "|---|---|", *rows])


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
