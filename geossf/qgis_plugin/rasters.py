"""A file that holds a raster as the user has set it up in QGIS: its CRS, NoData and classes."""

from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

from osgeo import gdal
from qgis.core import (
    Qgis,
    QgsPalettedRasterRenderer,
    QgsProcessingException,
    QgsProcessingUtils,
    QgsRasterFileWriter,
    QgsRasterLayer,
    QgsRasterNuller,
    QgsRasterPipe,
    QgsSingleBandPseudoColorRenderer,
)

# geossf reads these as arrays, whose bands are not numbered as in QGIS.
_ARRAYS = (".nc", ".nc4", ".cdf", ".h5", ".hdf5")


def raster_file(layer: QgsRasterLayer, stem: Path) -> Path:
    """The layer's own file if that says it all; else a new one, named after `stem`."""
    stored = _labels(QgsRasterLayer(layer.source(), "", layer.providerType()))
    labels = _labels(layer) or stored  # Processing opens a file without its style
    if not _lasts(layer) or _has_other_nodata(layer):
        path = _copy(layer, stem.with_suffix(".tif"))
    elif layer.crs() != layer.dataProvider().crs() or labels != stored:
        path = _view(layer, stem.with_suffix(".vrt"))
    else:
        return Path(layer.source()).absolute()
    if labels:
        _write_labels(labels, path.with_suffix(".qml"))
    return path


def band_names(layer: QgsRasterLayer, name: str) -> list[str]:
    """What to call each band: by its description if that is its own, or else by its number."""
    if layer.bandCount() == 1:
        return [name]
    bands = range(1, layer.bandCount() + 1)
    described = [layer.dataProvider().bandDescription(band) for band in bands]
    return [
        text if text and described.count(text) == 1 else f"{name}_{band}"
        for band, text in zip(bands, described, strict=True)
    ]


def _lasts(layer: QgsRasterLayer) -> bool:
    """Whether it is a plain file, which will still be there when QGIS has closed."""
    path = Path(layer.source())
    if layer.providerType() != "gdal" or not path.is_file() or path.suffix.lower() in _ARRAYS:
        return False
    return not path.resolve().is_relative_to(Path(QgsProcessingUtils.tempFolder()).resolve())


def _has_other_nodata(layer: QgsRasterLayer) -> bool:
    data = layer.dataProvider()
    return any(
        data.userNoDataValues(band)
        or (data.sourceHasNoDataValue(band) and not data.useSourceNoDataValue(band))
        for band in range(1, layer.bandCount() + 1)
    )


def _labels(layer: QgsRasterLayer) -> dict[tuple[int, float], str]:
    """The labels of a style that gives each value its own colour, by band and value."""
    renderer, entries = layer.renderer(), []
    if isinstance(renderer, QgsPalettedRasterRenderer):
        entries = renderer.classes()
    elif isinstance(renderer, QgsSingleBandPseudoColorRenderer) and renderer.shader():
        ramp = renderer.shader().rasterShaderFunction()
        if ramp.colorRampType() == Qgis.ShaderInterpolationMethod.Exact:
            entries = ramp.colorRampItemList()
    if not any(entry.label.strip("0123456789.,-+e ") for entry in entries):
        return {}  # QGIS repeats the values until someone types a name
    return {(renderer.inputBand(), entry.value): entry.label for entry in entries}


def _write_labels(labels: dict[tuple[int, float], str], path: Path) -> None:
    root = Element("qgis")
    band = str(next(iter(labels))[0])
    renderer = SubElement(SubElement(root, "pipe"), "rasterrenderer", type="paletted", band=band)
    palette = SubElement(renderer, "colorPalette")
    for (_, value), label in labels.items():
        SubElement(palette, "paletteEntry", value=repr(value), label=label)
    ElementTree(root).write(path, encoding="utf-8")


def _view(layer: QgsRasterLayer, path: Path) -> Path:
    """A small file that refers to the cells of the layer's own."""
    crs = layer.crs().toWkt(Qgis.CrsWktVariant.PreferredGdal)
    source = str(Path(layer.source()).absolute())
    if gdal.Translate(str(path), source, format="VRT", outputSRS=crs) is None:
        raise _refusal(layer, gdal.GetLastErrorMsg())
    return path


def _copy(layer: QgsRasterLayer, path: Path) -> Path:
    data = layer.dataProvider()
    if not data.xSize():
        raise _refusal(layer, "it has no cells of its own. Export the part that you need")
    pipe, nuller = QgsRasterPipe(), QgsRasterNuller()
    for band in range(1, layer.bandCount() + 1):
        nuller.setNoData(band, data.userNoDataValues(band))
    pipe.set(data.clone())
    pipe.insert(1, nuller)
    writer = QgsRasterFileWriter(str(path))
    grid = data.xSize(), data.ySize(), data.extent(), layer.crs()
    failure = writer.writeRaster(pipe, *grid, layer.transformContext())
    if failure != Qgis.RasterFileWriterResult.Success:
        raise _refusal(layer, f"QGIS could not copy it to {path}")
    return path


def _refusal(layer: QgsRasterLayer, reason: str) -> Exception:
    return QgsProcessingException(f"Cannot use the layer '{layer.name()}': {reason}.")
