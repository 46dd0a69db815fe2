"""A server's settings, from options or VOTARY_* variables."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from votary.errors import InputError, quoted
from votary.support.files import check_not_url

_ORIGIN = re.compile(r"\*|[a-z][a-z0-9+.-]*://[^/?#*@\s]+")
_DEFAULT_PORT = re.compile(r"^(http://.*):80$|^(https://.*):443$")
_ROOT_PATH = re.compile(r"(/[\w.~:@+-]+)*", re.ASCII)
_MIN_ANSWER_BYTES = 2**28  # 100,000 rows of 100 classes fit.


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="VOTARY_", env_ignore_empty=True, frozen=True)

    models: Path = Path("models")
    model: str | None = None
    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    workers: int = Field(default=1, ge=1)
    max_body_mb: float = Field(default=32, gt=0, allow_inf_nan=False)
    max_rows: int = Field(default=100_000, ge=1)
    max_queue: int = Field(default=32, ge=1)
    read_timeout: float = Field(default=30, gt=0, le=86_400)
    keep_alive: float = Field(default=75, gt=0, le=86_400)
    root_path: str = ""
    cors_origins: Annotated[tuple[str, ...], NoDecode] = ()
    log_format: Literal["text", "json"] = "text"
    database: str | None = Field(default=None, repr=False)  # It may hold a password.
    api_keys: str = Field(default="", repr=False)  # Separated by commas.

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_link(cls, port: object) -> object:
        """Kubernetes sets VOTARY_PORT=tcp://... in every pod beside a Service named votary."""
        return cls.model_fields["port"].default if str(port).startswith("tcp://") else port

    @field_validator("models")
    @classmethod
    def _check_store(cls, models: Path) -> Path:
        check_not_url(models, "The store, a folder of models,")
        return models

    @field_validator("root_path")
    @classmethod
    def _read_root_path(cls, prefix: str) -> str:
        if not _ROOT_PATH.fullmatch(path := f"/{prefix.strip('/')}".rstrip("/")):
            raise InputError(f"--root-path must be a path such as /votary, not {quoted(prefix)}.")
        return path

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _read_origins(cls, given: str | Sequence[str]) -> list[str]:
        """Spell them as a browser does, since any other spelling would silently match nothing."""
        texts = (given if isinstance(given, str) else ",".join(given)).replace(",", " ").split()
        origins = [_DEFAULT_PORT.sub(r"\1\2", text.lower().removesuffix("/")) for text in texts]
        if wrong := [origin for origin in origins if not _ORIGIN.fullmatch(origin)]:
            raise InputError(
                "--cors-origin must be '*', or a scheme and a host such as https://app.example, "
                f"not {quoted(wrong[0])}."
            )
        return origins

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> "Settings":
        try:
            return cls(**given)
        except ValidationError as error:
            fault = error.errors()[0]
            name = str(fault["loc"][0])
            source = f"--{name.replace('_', '-')}" if name in given else f"VOTARY_{name.upper()}"
            reason = fault["msg"].replace("Input", "it")
            raise InputError(f"{source} cannot be {quoted(fault['input'])}: {reason}.") from None

    @property
    def max_answer_bytes(self) -> int:
        return max(8 * self.max_body_bytes, _MIN_ANSWER_BYTES)

    @property
    def budget_bytes(self) -> int:
        """For all requests and answers in a worker's memory."""
        return 2 * self.max_answer_bytes

    @property
    def max_body_bytes(self) -> int:
        return int(self.max_body_mb * 2**20)

    def to_environment(self) -> dict[str, str]:
        """The variables under which a worker process finds the same settings."""
        values = self.model_dump(exclude_none=True) | {"cors_origins": ",".join(self.cors_origins)}
        return {f"VOTARY_{name.upper()}": str(value) for name, value in values.items()}
