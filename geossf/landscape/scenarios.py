"""Putting other data in the place of a layer."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from geossf.core.dropped import log
from geossf.core.errors import InputError, listing, unknown
from geossf.landscape.discovery import as_layer, layer_of
from geossf.landscape.layer import Layer, class_shares, is_layer, naming
from geossf.landscape.places import Points, Segments
from geossf.landscape.raster.bands import is_path
from geossf.landscape.raster.focal import Focal
from geossf.landscape.raster.series import Series
from geossf.landscape.raster.single import Raster
from geossf.landscape.raster.terrain import Terrain
from geossf.landscape.recipes import build
from geossf.landscape.temporal.timeline import Timeline
from geossf.landscape.vector.features import NoFeatures
from geossf.landscape.vector.kinds import Crossings, Distance, Polygons, Vector
from geossf.numerics.compiled import Floats

# Options that say where in a source the data are, and so do not pass to another source.
_OF_THE_SOURCE = {"band", "variable", "layer", "where", "crs", "nodata", "times", "table"}


class Removed(Layer):
    """A vector layer with no features left. Every place is infinitely far from them."""

    def __init__(self, layer: Vector) -> None:
        self.layer = layer

    @property
    def value(self) -> float:
        """What it is everywhere."""
        if not isinstance(self.layer, Polygons):
            return np.inf if isinstance(self.layer, Distance) else 0.0
        if np.isnan(outside := self.layer.coded[0][-1]):
            raise InputError(
                "With no polygons it has no value anywhere. Give it one with outside=."
            )
        return float(outside)

    @property
    def statistics(self) -> tuple[str, ...]:
        return self.layer.statistics

    @property
    def categories(self) -> tuple[str, ...] | None:
        return self.layer.categories

    def at(self, points: Points) -> Floats:
        return np.full(len(points), self.value)

    def along(self, segments: Segments, statistic: str) -> Floats:
        values = self.at(segments.start)
        return class_shares(values, len(self.categories)) if self.categories else values

    def describe(self) -> str:
        return "no features"


def replaced(layers: Mapping[str, Layer], changes: Mapping[str, Any]) -> dict[str, Layer]:
    """The layers, with some changed."""
    out = dict(layers)
    for name, new in changes.items():
        if name not in layers:
            raise unknown("layer to replace called", name, layers)
        with naming(name):
            layer = _checked(name, layers[name], _replacement(layers[name], new))
        out[name] = as_layer(name, layer)
        origin = _origin(layers[name])
        related = [
            each for each in layers if each not in changes and _origin(layers[each]) == origin
        ]
        if isinstance(layers[name], Raster) and isinstance(layer, Raster):
            for other in [each for each in related if _is_derived(layers[each])]:
                out[other] = as_layer(other, _derived_from(layer, layers[other]))
                log.warning("The scenario works out %s from the new %s.", other, name)
                related.remove(other)
        if related:
            log.warning(
                "The scenario changes %s but not %s, made from the same data. Replace that too, "
                "if it should follow.",
                name,
                listing(related),
            )
    return out


def changed_layers(old: Mapping[str, Layer], new: Mapping[str, Layer]) -> list[str]:
    """The names that both have, and that stand for other data or options."""

    def same(name: str) -> bool:
        try:
            one, other = old[name], new[name]
        except InputError:  # the old file is gone or altered, and that is why it is replaced
            return False
        return one is other or bool(one.recipe() and one.recipe() == other.recipe())

    return [name for name in old if name in new and not same(name)]


def _is_derived(layer: Layer) -> bool:
    return isinstance(layer, Focal | Terrain)


def _derived_from(raster: Raster, old: Any) -> Layer:
    """A focal or terrain layer again, from another raster."""
    if not _is_derived(old):
        return _read_like(old, raster)
    return replace(old, source=_derived_from(raster, old.source))


def _replacement(old: Any, new: Any) -> Layer | None:
    """The layer that a user's `new` stands for. None if it is to have no features."""
    derived = _is_derived(old)
    only_a_file = isinstance(new, Mapping) and len(new) == 1 and is_path(new.get("source"))
    if only_a_file and not derived:
        new = new["source"]
    if new is None or is_layer(new):
        return new
    if isinstance(new, Mapping):
        return _with_options(old, dict(new))
    if isinstance(old, Timeline):
        return replace(old, source=Path(new).expanduser().absolute() if is_path(new) else new)
    if derived and is_path(new):
        raise InputError(
            f"It is worked out from another raster ({old.describe()}). If {new} is the new source, "
            "give {'source': file}. If it holds the finished values, give gs.layers.raster(file)."
        )
    return _read_like(old, layer_of(new))


def _with_options(old: Any, options: dict[str, Any]) -> Layer:
    """The old layer's kind and options, but for those that are given."""
    recipe = old.recipe() or {}
    if "kind" in options and ("source" in options or options["kind"] != recipe.get("kind")):
        return build(options, Path())
    if not recipe:
        raise InputError("It was made in memory, so has no options to keep. Give a whole layer.")
    if "source" in options:
        recipe = {name: value for name, value in recipe.items() if name not in _OF_THE_SOURCE}
        if _is_derived(old):
            options["source"] = _replacement(old.source, options["source"])
    if isinstance(old, Raster | Series) and "source" in options and "categories" not in options:
        recipe["categories"] = _labels(old, build(recipe | options | {"reference": None}, Path()))
    return build(recipe | options, Path())


def _checked(name: str, old: Layer, new: Layer | None) -> Layer:
    """The new layer, unless it has no features; and an error if those are far from the old."""
    try:
        if isinstance(new, Vector):
            _ = new.features.frame
    except NoFeatures:
        log.warning("The scenario has no features of %s at all.", name)
        new = None
    if new is None:
        if not isinstance(old, Vector):
            raise InputError("Only the features of a vector layer can be removed.")
        return Removed(old)
    if isinstance(new, Vector) and isinstance(old, Vector):
        try:
            x, y = shapely.get_coordinates(old.features.parts[0]).T
        except InputError:  # the old file may be gone, and that is why it is replaced
            return new
        distances = new if isinstance(new, Distance) else Distance(new.features)
        distances.require_near(Points(x, y, old.features.crs), "old features")
    return new


def _labels(old: Raster | Series, new: Layer) -> Any:
    """The old layer's `categories`, or the labels that it found if the new one has none."""
    labels = old.options.categories
    if not isinstance(labels, dict | Path) and not new.categories:
        with suppress(InputError):  # the old file may be gone
            return (old.slice(0) if isinstance(old, Series) else old).labels or labels
    return labels


def _read_like(old: Layer, new: Layer) -> Layer:
    """New roads for a crossings layer are crossed, and a new map of classes keeps the labels."""
    if isinstance(new, Distance) and isinstance(old, Crossings):
        return Crossings(new.features)
    if isinstance(new, Distance) and isinstance(old, Distance):
        return Distance(new.features, old.distant)
    if isinstance(new, Distance) and isinstance(old, Polygons):
        return Polygons(new.features, old.column, old.outside, old.labels, old.reference)
    if isinstance(old, Raster | Series) and isinstance(new, Raster | Series):
        labels = _labels(old, new)
        kept = {"categories": labels, "reference": old.options.reference, "method": old.method}
        options = replace(new.options, **kept)
        if isinstance(new, Raster):
            return Raster(new.source, options)
        new = replace(new, options=options)
        if isinstance(old, Series):
            new.match, new.max_gap = old.match, old.max_gap
    return new


def _origin(layer: Any) -> tuple[Any, ...]:
    """The data that a layer is made from, through any layers in between."""
    holder = getattr(layer, "features", layer)
    source = getattr(holder, "source", None)
    if is_layer(source):
        return _origin(source)
    data = source if isinstance(source, Path) else id(holder if source is None else source)
    options = getattr(holder, "options", None)
    return data, getattr(options, "band", None), getattr(options, "variable", None)
