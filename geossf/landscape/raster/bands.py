"""The cells of one band of a file that GDAL reads."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from pyproj import CRS
from rasterio.enums import ColorInterp, Interleaving, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from geossf.core.crs import as_crs
from geossf.core.errors import InputError, unknown
from geossf.landscape.grid import Grid
from geossf.landscape.raster.fills import BYTE_FILLS, USUAL_FILLS
from geossf.landscape.raster.tiles import Stack, Window
from geossf.numerics.compiled import Floats

_VAST = 9e19  # the fills of climate models, NetCDF and float32 lie beyond, and no measurement
_GDAL_SETTINGS = {
    # Uncompressed TIFFs are read without a copy in GDAL's cache, by whichever way the system has.
    "GTIFF_VIRTUAL_MEM_IO": "IF_ENOUGH_RAM",
    "GTIFF_DIRECT_IO": True,
    "GDAL_DISABLE_READDIR_ON_OPEN": True,  # or each of 1,000 files would list the other 999
}
RASTER_FILES = {
    *(".tif", ".tiff", ".gtiff", ".vrt", ".img", ".asc", ".grd", ".bil", ".bsq", ".bip", ".flt"),
    *(".jp2", ".sdat", ".rst", ".hgt", ".dem", ".envi", ".grib", ".grb", ".grib2", ".grb2"),
}


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def existing(source: Any) -> Path:
    """The absolute path of a file or folder that is there."""
    path = Path(source).expanduser().absolute()
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    return path


def require_bytes(path: Path, size: int) -> None:
    if path.stat().st_size < size:
        raise InputError(f"Cannot read {path}: it is cut short. Fetch it again.")


def visible_in(folder: Path) -> list[Path]:
    """What a folder holds, in order, without hidden files such as macOS leaves on a USB drive."""
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def stated_crs(given: Any, own: Any, what: object) -> CRS:
    """The CRS that the user gave, or else the source's own."""
    crs = as_crs(given or own) if given or own else None
    if crs is None or not (crs.is_projected or crs.is_geographic):
        raise InputError(
            f"{what} has no CRS, so its place on Earth is unknown. "
            "State it, by adding crs='EPSG:32612' or the like to its gs.layers call."
        )
    return crs.to_2d() if len(crs.axis_info) > 2 else crs


class Decoding:
    """From stored numbers to values: NoData, the range of valid values, scale and offset."""

    def __init__(
        self,
        stored: Any,
        declared: Sequence[float | None],
        nodata: Sequence[float] | None,
        scale: float,
        offset: float,
        valid: tuple[float, float] = (-np.inf, np.inf),
    ) -> None:
        """`declared` is the source's NoData, and `nodata` the user's."""
        stored = np.dtype(stored)
        if stored.kind not in "biuf":
            raise InputError(f"Its cells hold {stored}, and must hold real numbers.")
        self.scale, self.offset = scale, offset
        self.packed = (scale, offset) != (1, 0)
        exact = np.can_cast(stored, np.float32) and not self.packed
        self.dtype: type[np.floating] = np.float32 if exact else np.float64
        self.least, self.most = max(valid[0], -_VAST), min(valid[1], _VAST)
        declared = [each for each in declared if each is not None]
        self.nodata = [each for each in (*declared, *(nodata or ())) if abs(each) < _VAST]
        # Files often lose their NoData tag on the way, or gain a second fill beside it.
        fills = [*USUAL_FILLS, *(() if declared else BYTE_FILLS.get(stored.name, ()))]
        if nodata is not None or (self.packed and declared):  # packing uses every other integer
            fills = []
        self.suspects = {float(self.dtype(fill)) * scale + offset: fill for fill in fills}

    def __call__(self, stored: NDArray[Any], overwrite: bool = False) -> Floats:
        values = stored.astype(self.dtype, order="C", copy=not overwrite)
        low, high = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
        for nodata in self.nodata:
            if low <= self.dtype(nodata) <= high:
                values[stored == float(nodata)] = np.nan
        if low < self.least or high > self.most:
            values[(values < self.least) | (values > self.most)] = np.nan
        return values * self.scale + self.offset if self.packed else values


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """An open raster, whose failures are told plainly."""
    try:
        with rasterio.Env(**_GDAL_SETTINGS), rasterio.open(path) as dataset:
            yield dataset
    except RasterioError as error:
        raise InputError(
            f"Cannot read {path} as a raster; it may be damaged or cut short. "
            f"GDAL says: {error.__cause__ or error}"
        ) from error


class RasterFile:
    """What the header of a raster says. It is read once, and the file is then closed."""

    def __init__(self, path: Path) -> None:
        self.path, self.version = path, _version(path)
        quiet = warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning)
        with quiet, opened(path) as dataset:
            if dataset.transform.is_identity or dataset.transform.is_degenerate:
                raise InputError(
                    f"{path} does not say where its cells lie. Georeference it in a GIS."
                )
            self.driver, self.shape = dataset.driver, dataset.shape
            self.crs = dataset.crs and dataset.crs.to_wkt(version="WKT2_2019")
            self.transform = dataset.transform
            self.dtypes, self.blocks = dataset.dtypes, dataset.block_shapes
            self.nodata, self.scales, self.offsets = (
                dataset.nodatavals,
                dataset.scales,
                dataset.offsets,
            )
            self.units = dataset.units
            self.palettes = [each == ColorInterp.palette for each in dataset.colorinterp]
            self.by_pixel = dataset.interleaving == Interleaving.pixel
            flags = dataset.mask_flag_enums[0]
            self.has_mask = MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags
            self.alpha = _alpha_band(dataset)
            # The description of each band that holds data, by its number from 1.
            self.bands = dict(enumerate(dataset.descriptions, start=1))
            self.bands.pop(self.alpha, None)
            if self.driver == "ENVI":  # which GDAL reads as zeros past the end of the file
                size = np.prod(self.shape) * dataset.count * np.dtype(self.dtypes[0]).itemsize
                if not dataset.tags(ns="ENVI").get("file_compression"):
                    require_bytes(path, size)
            if self.driver == "GTiff" and not dataset.compression:  # and so does its direct reading
                require_bytes(path, _end_of_last_block(dataset))

    @cached_property
    def stack(self) -> Stack:
        """For when all the bands will be read."""
        count = len(self.dtypes)
        return Stack(count, count if self.by_pixel else 1)

    def number_of(self, band: int | str | None) -> int:
        """A band's number, from that or its description."""
        names = list(self.bands.values())
        if band is None and len(names) != 1:
            raise InputError(f"{self.path} has {len(names)} bands. Choose one, as in band=1.")
        if band is None or (isinstance(band, str) and names.count(band) == 1):
            return list(self.bands)[0 if band is None else names.index(band)]
        if str(band) not in map(str, range(1, len(self.dtypes) + 1)):
            known = [*filter(None, names), *self.bands]
            raise unknown(f"band in {self.path.name} called", band, known)
        return int(band)


def _version(path: Path) -> tuple[int, int]:
    status = existing(path).stat()
    return (status.st_size, status.st_mtime_ns) if path.is_file() else (0, 0)


def _end_of_last_block(dataset: Any) -> int:
    """In bytes from the start of a TIFF. A sparse file may have no such block, which gives 0."""
    row, column = (np.subtract(dataset.shape, 1) // dataset.block_shapes[-1]).tolist()
    tags = (f"BLOCK_{what}_{column}_{row}" for what in ("OFFSET", "SIZE"))
    return sum(int(dataset.get_tag_item(tag, "TIFF", bidx=dataset.count) or 0) for tag in tags)


def _alpha_band(dataset: Any) -> int:
    """The number of the band that is 0 where the others are missing, or 0 if there is none."""
    if dataset.count < 2 or ColorInterp.alpha not in dataset.colorinterp:
        return 0
    number = dataset.colorinterp.index(ColorInterp.alpha) + 1
    # GDAL takes any four bands of bytes for a picture, and so calls the fourth alpha.
    if (dataset.count, dataset.dtypes[0]) == (4, "uint8"):
        opacity = dataset.read(number, out_shape=tuple(min(side, 256) for side in dataset.shape))
        return number if 2 * (opacity == 255).sum() > (opacity > 0).sum() else 0
    return number


class Band:
    """One band of a file, which is open only while it is read."""

    def __init__(
        self,
        file: RasterFile,
        band: int | str | None,
        crs: Any,
        nodata: Sequence[float] | None,
        stack: Stack | None = None,
    ) -> None:
        self.file, self.number = file, file.number_of(band)
        i = self.number - 1
        self.grid = Grid(stated_crs(crs, file.crs, file.path), file.transform, *file.shape)
        self.block = file.blocks[i]
        self.has_palette, self.units = file.palettes[i], file.units[i]
        self.stack = stack or Stack(len(file.dtypes), 1)
        self.decode = Decoding(
            file.dtypes[i], [file.nodata[i]], nodata, file.scales[i], file.offsets[i]
        )
        self.dtype = self.decode.dtype

    def read(self, windows: Sequence[Window]) -> Iterator[Floats]:
        if _version(self.file.path) != self.file.version:  # tiles of both would be mixed
            raise InputError(
                f"{self.file.path} has changed since it was opened. Make the layer again."
            )
        with opened(self.file.path) as dataset:
            for window in windows:
                span = window[:2], window[2:]
                stored = self.stack.one(self.number - 1, window, partial(_bands, dataset, span))
                values = self.decode(stored, overwrite=self.stack.depth == 1)
                if self.file.has_mask:
                    values[dataset.read_masks(self.number, window=span) == 0] = np.nan
                if self.file.alpha not in (0, self.number):
                    values[~(dataset.read(self.file.alpha, window=span) > 0)] = np.nan
                yield values


def _bands(dataset: Any, span: Any, which: slice) -> NDArray[Any]:
    return dataset.read(dataset.indexes[which], window=span)
