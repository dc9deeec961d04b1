"""Plugins, built-in and third-party alike, from the entry-point groups `geossf.<kind>`."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from geossf.core.errors import unknown

KINDS = ("readers", "layers", "domains", "distributions")


@cache
def installed(kind: str) -> dict[str, EntryPoint]:
    """The plugins of one kind, by name."""
    return {entry.name: entry for entry in entry_points(group=f"geossf.{kind}")}


def load(kind: str, name: str) -> Any:
    """The object that a plugin registered."""
    if name not in installed(kind):
        raise unknown(kind.removesuffix("s"), name, sorted(installed(kind)))
    entry = installed(kind)[name]
    try:
        return entry.load()
    except Exception as error:  # not to be taken for a fault in the user's file
        raise ImportError(
            f"The plugin '{name}' ({entry.value}) does not load: {error}. Install its package "
            "again, or remove it."
        ) from error
