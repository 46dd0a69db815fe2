"""A server's settings, from options or VOTARY_* variables."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from votary.errors import InputError, Remedy, quoted

MEGABYTE = 2**20

_ORIGIN = re.compile(r"\*|[a-z][a-z0-9+.-]*://[^/?#*@\s]+")
_HOST = re.compile(r"\*|[\w-]+(\.[\w-]+)*", re.ASCII)
_DEFAULT_PORT = re.compile(r"^(http://.*):80$|^(https://.*):443$")
_ROOT_PATH = re.compile(r"(/[\w.~:@+-]+)*", re.ASCII)
_MIN_ANSWER_BYTES = 256 * MEGABYTE  # 100,000 rows of 100 classes fit.
_DAY_SECONDS = 86_400


class Settings(BaseSettings):
    """The settings of a server. docs/settings.md explains each."""

    model_config = SettingsConfigDict(env_prefix="VOTARY_", env_ignore_empty=True, frozen=True)

    models: str = "models"  # A folder, or a bucket's URL.
    trust_code: bool = False
    model: str | None = None
    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    workers: int = Field(default=1, ge=1)
    max_body_mb: float = Field(default=32, gt=0, allow_inf_nan=False)
    max_rows: int = Field(default=100_000, ge=1)
    max_queue: int = Field(default=32, ge=1)
    read_timeout: float = Field(default=30, gt=0, le=_DAY_SECONDS)
    keep_alive: float = Field(default=75, gt=0, le=_DAY_SECONDS)
    root_path: str = ""
    cors_origins: Annotated[tuple[str, ...], NoDecode] = ()
    allowed_hosts: Annotated[tuple[str, ...], NoDecode] = ()
    log_format: Literal["text", "json"] = "text"
    database: str | None = Field(default=None, repr=False)  # The address may hold a password.
    api_keys: str = Field(default="", repr=False)  # The keys are separated by commas.

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_link(cls, port: object) -> object:
        """Ignore the VOTARY_PORT=tcp://... that Kubernetes sets beside a Service named votary."""
        if str(port).startswith("tcp://"):
            return cls.model_fields["port"].default
        return port

    @field_validator("models", mode="before")
    @classmethod
    def _read_store(cls, models: str | os.PathLike[str]) -> str:
        return os.fspath(models)

    @field_validator("root_path")
    @classmethod
    def _read_root_path(cls, prefix: str) -> str:
        """Give a prefix one slash at its start, and none at its end."""
        segments = prefix.strip("/")
        path = f"/{segments}" if segments else ""
        if not _ROOT_PATH.fullmatch(path):
            raise InputError(
                f"The root path must be a path such as /votary, not {quoted(prefix)}.",
                remedy=_correct("root_path"),
            )
        return path

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _read_origins(cls, given: str | Sequence[str]) -> list[str]:
        return [_read_origin(origin) for origin in _split(given)]

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _read_hosts(cls, given: str | Sequence[str]) -> list[str]:
        hosts = [host.lower() for host in _split(given)]
        for host in hosts:
            if not _HOST.fullmatch(host):
                raise InputError(
                    f"A host must be '*', or a name such as models.example, not {quoted(host)}.",
                    remedy=_correct("allowed_hosts"),
                )
        return hosts

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> "Settings":
        """Read the options given and the variables, and name the source of a bad value."""
        try:
            return cls(**given)
        except ValidationError as error:
            fault = error.errors()[0]
        name = str(fault["loc"][0])
        reason = fault["msg"].replace("Input", "it")
        refusal = f"cannot be {quoted(fault['input'])}: {reason}."
        if name in given:
            raise InputError(f"A setting {refusal}", remedy=_correct(name))
        raise InputError(f"{_variable(name)} {refusal}")

    @property
    def max_body_bytes(self) -> int:
        """The limit on a request's body."""
        return int(self.max_body_mb * MEGABYTE)

    @property
    def max_answer_bytes(self) -> int:
        """The limit on an answer's estimated size."""
        return max(8 * self.max_body_bytes, _MIN_ANSWER_BYTES)

    @property
    def budget_bytes(self) -> int:
        """The limit on all the requests and answers in a worker's memory."""
        return 2 * self.max_answer_bytes

    def to_environment(self) -> dict[str, str]:
        """Return the variables under which a worker process finds the same settings."""
        values = self.model_dump(exclude_none=True)
        values["cors_origins"] = ",".join(self.cors_origins)
        values["allowed_hosts"] = ",".join(self.allowed_hosts)
        return {_variable(name): str(value) for name, value in values.items()}


def _split(given: str | Sequence[str]) -> list[str]:
    """List the items of a repeated option, or of a variable that separates them by commas."""
    text = given if isinstance(given, str) else ",".join(given)
    return text.replace(",", " ").split()


def _read_origin(text: str) -> str:
    """Spell an origin as a browser does, since any other spelling would silently match nothing."""
    origin = _DEFAULT_PORT.sub(r"\1\2", text.lower().removesuffix("/"))
    if not _ORIGIN.fullmatch(origin):
        raise InputError(
            "An origin must be '*', or a scheme and a host such as https://app.example, "
            f"not {quoted(origin)}.",
            remedy=_correct("cors_origins"),
        )
    return origin


def _correct(setting: str) -> Remedy:
    return Remedy(setting, advice="Correct {}.")


def _variable(setting: str) -> str:
    return f"VOTARY_{setting.upper()}"
