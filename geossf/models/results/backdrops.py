"""What a map of a model shows and says besides its own cells."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import pandas as pd

from geossf.core.errors import InputError
from geossf.landscape.landscape import Landscape
from geossf.landscape.layer import Layer
from geossf.landscape.overview import features_of
from geossf.landscape.scenarios import changed_layers
from geossf.models.results.model import Model
from geossf.plots.maps import Backdrop


def backdrop(fit: Model, land: Landscape | None, mapped: Any, state: int | None = None) -> Backdrop:
    """Of a map on these layers, which may be a scenario's."""
    own: Any = fit.landscape or {}
    layers = {name: layer for name, layer in (land or {}).items() if name in own or not own}
    changed, crs = changed_layers(own, layers), mapped.rio.crs
    title = [f"Scenario: {', '.join(changed)} changed"] * bool(changed)
    title += [f"State {state}"] * bool(state)
    words = " ".join(mapped.attrs.get(each, "") for each in ("held", "beyond")).strip()
    marked = {}
    with suppress(InputError):  # the old file may be gone, and that is why it is replaced
        before, after = ({name: each[name] for name in changed} for each in (own, layers))
        marked = dict(_differences(before, after, crs))
    return Backdrop(features_of(layers, crs), ". ".join(title), words, marked=marked)


def _differences(
    before: Mapping[str, Layer], after: Mapping[str, Layer], crs: Any
) -> Iterator[tuple[tuple[str, str], Any]]:
    """The features that a scenario adds, and those that it takes away."""
    old, new = features_of(before, crs), features_of(after, crs)
    for what, these, others in ("new", new, old), ("removed", old, new):
        for name, shapes in these.items():
            shapes = shapes.explode()
            if name in others:
                shapes = shapes[~_outlines(shapes).isin(_outlines(others[name].explode()))]
            if len(shapes):
                yield (what, name), shapes


def _outlines(shapes: Any) -> Any:
    """What tells features apart, and is the same after a GIS has saved them again."""
    extents = shapes.bounds.assign(length=shapes.length)
    return pd.MultiIndex.from_frame(extents.round(5 if shapes.crs.is_geographic else 0))
