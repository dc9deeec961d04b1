"""Vector features, and the questions that points and segments ask of them."""

from functools import cached_property
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj import CRS

from geossf.core.crs import crs_name
from geossf.core.errors import InputError, listing, unknown
from geossf.core.files import gdal_path
from geossf.core.threads import in_threads
from geossf.landscape.places import Points, Segments
from geossf.landscape.raster.bands import existing, stated_crs
from geossf.landscape.recipes import Recipe, recipe_of
from geossf.landscape.reprojection import full_turn, metres_per_unit, reproject
from geossf.numerics import edges as kernels
from geossf.numerics import nearest
from geossf.numerics.boxes import build_tree
from geossf.numerics.compiled import Floats, Ints

LONGEST_EDGE = 500.0  # metres; so short an edge is straight in any CRS, to a centimetre or so


class NoFeatures(InputError):
    """Nothing to measure from, which only a scenario may have."""


def vector_layers(path: Path) -> list[str]:
    """The layers of a file that have geometry. Empty if GDAL reads no vectors there."""
    try:
        return [name for name, geometry in pyogrio.list_layers(gdal_path(path)) if geometry]
    except DataSourceError:
        return []


class Features:
    """Features from a file or a frame, read when first needed and indexed once for each CRS."""

    def __init__(self, source: Any, layer: str | None, where: str | None, crs: Any) -> None:
        if not isinstance(source, Path) and (layer or where):
            raise InputError("layer= and where= choose from a file. Filter a frame with pandas.")
        self.source, self.layer, self.where = source, layer, where
        self.stated_crs = crs
        self._trees: dict[str, tuple[Floats, Floats]] = {}
        self._lists: dict[tuple, tuple[tuple[float, ...], Floats]] = {}

    def recipe(self, kind: str, options: Recipe) -> Recipe | None:
        chosen = {"layer": self.layer, "where": self.where, "crs": self.stated_crs}
        return recipe_of(kind, self.source, options | chosen)

    def describe(self) -> str:
        names = [name + "s" * (len(self.frame) > 1) for name in ("point", "line", "polygon")]
        kinds = [names[each] for each in np.unique(self.dimensions)]
        return f"{len(self.frame):,} {' and '.join(kinds)}, {crs_name(self.crs)}"

    @cached_property
    def frame(self) -> gpd.GeoDataFrame:
        """The features that have a geometry, with a CRS."""
        frame = self.read() if isinstance(self.source, Path) else self.source
        what = self.source if isinstance(self.source, Path) else "The frame"
        if isinstance(frame, gpd.GeoSeries):
            frame = frame.to_frame("geometry")
        if not isinstance(frame, gpd.GeoDataFrame):
            raise InputError(
                f"Features are a file or a GeoDataFrame, not a {type(frame).__name__}."
            )
        frame = frame[shapely.get_num_coordinates(np.asarray(frame.geometry.array)) > 0]
        if frame.empty:
            chosen = f" where {self.where}" if self.where else ""
            raise NoFeatures(f"{what} has no features{chosen}. It needs at least one.")
        crs = stated_crs(self.stated_crs, frame.crs, what)
        bounds = frame.total_bounds
        if not np.isfinite(bounds).all() or np.abs(bounds).max() > (2 * full_turn(crs) or np.inf):
            raise InputError(
                f"{what} spans {bounds.round(1).tolist()}, which is not on Earth in "
                f"{crs_name(crs)}. State its true CRS with crs=."
            )
        return frame.set_crs(crs, allow_override=True)

    @cached_property
    def crs(self) -> CRS:
        return self.frame.crs

    @cached_property
    def parts(self) -> tuple[Any, Ints]:
        """Single points, lines and polygons, and the row of `frame` that each is from."""
        parts, rows = np.asarray(self.frame.geometry.array), np.arange(len(self.frame))
        while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
            parts, index = shapely.get_parts(parts, return_index=True)
            rows = rows[index]
        real = ~shapely.is_empty(parts)
        return parts[real], rows[real]

    @cached_property
    def dimensions(self) -> Ints:
        """0 for each part that is a point, 1 for a line and 2 for a polygon."""
        return shapely.get_dimensions(self.parts[0])

    def distances(self, points: Points) -> Floats:
        """To the nearest point, line or outline, in the units of the points' CRS."""
        out = np.empty(len(points))
        tree = self.tree(points.crs)
        in_threads(kernels.fill_distances, len(out), *tree, points.x, points.y, out, grain=2_000)
        return out

    def approaches(self, segments: Segments) -> Floats:
        """The least of `distances` on each segment."""
        out, tree = np.empty(len(segments)), self.tree(segments.start.crs)
        in_threads(kernels.fill_passings, len(out), *tree, segments.ends, out, grain=2_000)
        return np.where(self.meetings(segments) > 0, 0.0, out)

    def holders(self, points: Points) -> Ints:
        """The row of `frame` that holds each point, the last if several do, or else -1."""
        here = points.to(self.crs)
        x, out = here.x, np.empty(len(points), np.int64)
        if turn := full_turn(self.crs):
            west = self.polygon_tree[0][1, 0]  # of the box around them all
            x = x - turn * np.floor((x - west) / turn)
        in_threads(kernels.fill_holders, len(out), *self.polygon_tree, x, here.y, out, grain=2_000)
        return np.append(self.parts[1], -1)[out]

    def meetings(self, segments: Segments) -> Ints:
        """How often each segment meets a line or an outline."""
        return self._meet(segments, np.empty(0, np.int64), np.empty(0))

    def pieces(self, segments: Segments) -> tuple[Ints, Floats, Floats]:
        """Segments cut where they meet the features: whose each piece is, from and to."""
        counts = self.meetings(segments) + 1
        owner = np.repeat(np.arange(len(counts)), counts)
        offsets = np.cumsum(counts) - counts
        to = np.ones(len(owner))
        self._meet(segments, offsets, to)
        since = np.roll(to, 1)
        since[offsets] = 0
        real = to - since > 1e-9
        return owner[real], since[real], to[real]

    def tree(self, crs: CRS) -> tuple[Floats, Floats]:
        """Every edge in a CRS, as `numerics.edges` takes them."""
        if crs.srs not in self._trees:
            same = crs.equals(self.crs, ignore_axis_order=True)
            ends = _edges(self.parts[0])[0] if same else self._edges_in(crs)
            extra = np.minimum(ends[:, 0], ends[:, 2]), np.zeros(len(ends))
            self._trees[crs.srs] = build_tree(np.column_stack([ends, *extra]))
        return self._trees[crs.srs]

    def nearest_lists(self, crs: CRS, *square: float) -> tuple[tuple[float, ...], Floats]:
        """Those of `numerics.nearest` for a square's west, south and width. The last are kept."""
        if (key := (crs.srs, square)) not in self._lists:
            outlines = self.polygon_tree if (self.dimensions == 2).any() else None
            self._lists = {key: nearest.packed_lists(self.tree(crs), outlines, *square)}
        return self._lists[key]

    @cached_property
    def polygon_tree(self) -> tuple[Floats, Floats]:
        """The edges of the polygons in their own CRS, as `numerics.edges.holder` takes them."""
        ends, part = _edges(self.parts[0])
        west = shapely.bounds(self.parts[0])[part, 0]
        return build_tree(np.column_stack([ends, west, part])[self.dimensions[part] == 2])

    def _meet(self, segments: Segments, offsets: Ints, fractions: Floats) -> Ints:
        counts = np.empty(len(segments), np.int64)
        given = *self.tree(segments.start.crs), segments.ends
        in_threads(
            kernels.fill_meetings, len(counts), *given, counts, offsets, fractions, grain=2_000
        )
        return counts

    def _edges_in(self, crs: CRS) -> Floats:
        short = shapely.segmentize(self.parts[0], LONGEST_EDGE / metres_per_unit(self.crs))
        x, y = _edges(short)[0].reshape(-1, 2).T.copy()
        ends = reproject(x, y, self.crs, crs).T.reshape(-1, 4)
        # On the far side of the world a projection tears edges apart, or has no place for them.
        with np.errstate(invalid="ignore"):
            metres = np.hypot(*(ends[:, 2:] - ends[:, :2]).T) * metres_per_unit(crs)
        if not (whole := metres < 100 * LONGEST_EDGE).any():
            raise InputError(f"None of its features has a place in {crs_name(crs)}. Check its CRS.")
        return ends[whole]

    def read(self) -> gpd.GeoDataFrame:
        path = existing(self.source)
        names = vector_layers(path)
        if not names:
            raise InputError(f"Cannot read any features from {path}. Does it open in a GIS?")
        if self.layer is None and len(names) > 1:
            raise InputError(f"{path} has the layers {listing(names)}. Choose one with layer=.")
        if self.layer is not None and self.layer not in names:
            raise unknown(f"layer in {path.name} called", self.layer, names)
        try:
            return pyogrio.read_dataframe(
                gdal_path(path), layer=self.layer or names[0], where=self.where
            )
        except (DataSourceError, DataLayerError, ValueError) as error:
            raise InputError(f"Cannot read {path}: {error}") from error


def _edges(parts: Any) -> tuple[Floats, Ints]:
    """Rows of `x1 y1 x2 y2`, and the part that each is from. A point is an edge of no length."""
    rings, of_ring = shapely.get_rings(parts, return_index=True)
    others = np.flatnonzero(shapely.get_dimensions(parts) < 2)
    paths, part = np.concatenate([rings, parts[others]]), np.concatenate([of_ring, others])
    xy, path = shapely.get_coordinates(paths, return_index=True)
    joined = np.flatnonzero(path[:-1] == path[1:])
    alone = np.flatnonzero(np.bincount(path)[path] == 1)
    first, last = np.append(joined, alone), np.append(joined + 1, alone)
    return np.hstack([xy[first], xy[last]]), part[path[first]]
