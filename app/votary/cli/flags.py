"""How the command spells the options that messages advise."""

from votary.errors import Notice, Remedy, VotaryError, quoted
from votary.options import opposite_of

# The flags that are not their option's name. A repeatable flag takes one value at a time.
_RENAMED = {"cors_origins": "--cors-origin", "allowed_hosts": "--allowed-host"}


def as_flags(remedy: Remedy) -> str:
    """Spell a remedy's option as a flag, such as `--task regression`."""
    if not remedy.values:
        return flag(remedy.option)
    return " or ".join(_with_value(remedy.option, value) for value in remedy.values)


def worded(message: str | Notice | VotaryError) -> str:
    """Return a message's whole text, with flags for the options that it advises."""
    if isinstance(message, Notice):
        return message.place + message.worded(as_flags)
    if isinstance(message, VotaryError):
        return message.worded(as_flags)
    return message


def flag(option: str) -> str:
    return _RENAMED.get(option, "--" + option.replace("_", "-"))


def _with_value(option: str, value: str | bool) -> str:
    if value is True:
        return flag(option)
    if value is False:
        return flag(opposite_of(option))
    for_shell = value if value.isalnum() else quoted(value)
    return f"{flag(option)} {for_shell}"
