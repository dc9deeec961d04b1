"""The description of one analysis. Its keys are the options of the Python functions."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid")

    def options(self, *others: str) -> dict[str, Any]:
        """What is set, as keyword arguments, apart from the keys named."""
        return {key: value for key, value in self if value is not None and key not in others}


class Track(Section):
    source: Path | list[Path]
    id: str | None = None
    time: str | list[str] | None = None
    x: str | None = None
    y: str | None = None
    crs: str | int | None = None
    tz: str | None = None
    time_format: str | None = None
    layer: str | list[str] | None = None


class Steps(Section):
    every: str | None = None
    tolerance: str | None = None


class Model(Section):
    kind: Literal["issa", "ssf"] = "issa"
    formula: str
    by_animal: bool = False
    cov: Literal["animal", "time", "model"] | None = None
    n: int | None = None
    lengths: str | None = None
    angles: str | None = None
    method: str | None = None
    exclude: Path | None = None
    seed: int | None = None


class Specification(Section):
    track: Track
    steps: Steps = Steps()
    landscape: Path | None = None
    layers: dict[str, dict[str, Any]] = {}
    model: Model
