"""A server's settings, from options or VOTARY_* variables."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from votary.errors import InputError, quoted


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
    log_format: Literal["text", "json"] = "text"
    api_keys: str = Field(default="", repr=False)  # Separated by commas.

    @field_validator("port", mode="before")
    @classmethod
    def _ignore_service_link(cls, port: object) -> object:
        """Kubernetes sets VOTARY_PORT=tcp://... in every pod beside a Service named votary."""
        return cls.model_fields["port"].default if str(port).startswith("tcp://") else port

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
    def max_body_bytes(self) -> int:
        return int(self.max_body_mb * 2**20)

    def to_environment(self) -> dict[str, str]:
        """The variables under which a worker process finds the same settings."""
        values = self.model_dump(exclude_none=True)
        return {f"VOTARY_{name.upper()}": str(value) for name, value in values.items()}
