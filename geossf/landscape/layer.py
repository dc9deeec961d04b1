"""What every kind of layer offers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np

from geossf.errors import InputError
from geossf.landscape.grid import Grid
from geossf.landscape.places import Points, Segments
from geossf.numerics.compiled import Floats, Ints

LINE_STATISTICS = ("along", "min", "max")


class Layer(Protocol):
    """One covariate. Subclass this, and write only what differs from these defaults.

    A layer must be picklable, and safe to sample from several threads.
    """

    @property
    def statistics(self) -> tuple[str, ...]:
        """Which of "at", "along", "min" and "max" it gives."""
        return ("at",)

    @property
    def categories(self) -> tuple[str, ...] | None:
        """The labels of its classes, the reference first. None for a number."""
        return None

    @property
    def dated(self) -> bool:
        """Whether it needs the time of each point."""
        return False

    @property
    def ambiguous(self) -> bool:
        """Whether its numbers look like class codes, and nobody has said what they are."""
        return False

    @property
    def grid(self) -> Grid | None:
        """Its own cells, if it has any."""
        return None

    def at(self, points: Points) -> Floats:
        """A new array of a value for each point: NaN if missing, an index for a class."""
        raise InputError("It has no value at a point.")

    def along(self, segments: Segments, statistic: str) -> Floats:
        """A new array of a value for each segment. "along" has a row for each class, if any."""
        raise InputError("It has no value along a step.")

    def recipe(self) -> dict[str, Any] | None:
        """Its plugin's name as `kind`, and the options that make it again, or None.

        Files go under `source`, as a `Path` or a list of them. All else is plain JSON.
        """
        return None

    def describe(self) -> str:
        """One line for the printed landscape."""
        return type(self).__name__


def is_layer(thing: object) -> bool:
    """Whether something is a layer, without opening it."""
    return hasattr(type(thing), "along") and hasattr(type(thing), "at")


def joined(values: Floats, owner: Ints, share: Floats, statistic: str) -> Floats:
    """A statistic of whole segments, from that of pieces that each have a share of one."""
    if statistic == "along":
        rows = [np.bincount(owner, row * share) for row in np.atleast_2d(values)]
        return np.array(rows if values.ndim == 2 else rows[0], float)
    out = np.full(owner.max(initial=-1) + 1, np.inf if statistic == "min" else -np.inf)
    with np.errstate(invalid="ignore"):
        (np.minimum if statistic == "min" else np.maximum).at(out, owner, values)
    return out


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Say which layer an error is about, as layers do not know their names."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Layer '{name}': {error}") from error.__cause__
