"""Copying the features that a user sees in QGIS, from any kind of layer, to a GeoPackage."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateTransformContext,
    QgsFeature,
    QgsFeatureRequest,
    QgsField,
    QgsFields,
    QgsProcessingException,
    QgsProcessingFeatureSource,
    QgsProcessingFeedback,
    QgsVariantUtils,
    QgsVectorFileWriter,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QDate, QDateTime, QMetaType, Qt, QTime

from .command import stop_if_cancelled

_ISO = Qt.DateFormat.ISODateWithMs
_PADDED = re.compile(r"\s*0\d")
_GUESSING = ("field=", "subset=", "detectTypes=")  # in the address of a delimited text layer
_OWN_COLUMNS = ["FID=geossf_row", "GEOMETRY_NAME=geossf_shape", "SPATIAL_INDEX=NO"]


def copy_features(
    source: QgsProcessingFeatureSource,
    layer: QgsVectorLayer,
    path: Path,
    feedback: QgsProcessingFeedback,
) -> None:
    """Write `source`, which is all or some of `layer`, in the order of the layer's rows."""
    spelled = _as_spelled(layer)
    keys = layer.primaryKeyAttributes() if layer.providerType() == "ogr" else []
    fields, kept = QgsFields(), []
    for index, field in enumerate(source.fields()):
        if index not in keys or field.name() != "fid":  # that is the file's own count of rows
            plain = field.name() not in spelled and _is_plain(field)
            name = field.name() if fields.lookupField(field.name()) < 0 else f"{field.name()}_2"
            fields.append(QgsField(name, field.type() if plain else QMetaType.Type.QString))
            kept.append((index, plain, spelled.get(field.name())))

    writer = _writer(path, fields, source)
    request = QgsFeatureRequest().addOrderBy("$id")  # a selection comes in any order
    unchecked = Qgis.ProcessingFeatureSourceFlag.SkipGeometryValidityChecks  # or QGIS may skip some
    for feature in source.getFeatures(request, unchecked):
        stop_if_cancelled(feedback)
        cells, row = feature.attributes(), feature.id()
        copy = QgsFeature(fields)
        copy.setGeometry(feature.geometry())
        copy.setAttributes(
            [
                cells[index] if plain else _as_text(texts[row] if texts else cells[index])
                for index, plain, texts in kept
            ]
        )
        if not writer.addFeature(copy):
            break
    failure = writer.errorMessage()
    del writer  # which finishes the file
    if failure or QgsVectorLayer(str(path)).featureCount() < 1:
        reason = failure or "it has no features, or none that are selected and pass its filter."
        raise QgsProcessingException(f"Cannot use the layer '{layer.name()}': {reason}")


def _writer(path: Path, fields: QgsFields, source: QgsProcessingFeatureSource) -> Any:
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName, options.layerName, options.layerOptions = "GPKG", "features", _OWN_COLUMNS
    untransformed = QgsCoordinateTransformContext()
    return QgsVectorFileWriter.create(
        str(path), fields, source.wkbType(), source.sourceCrs(), untransformed, options
    )


def _as_spelled(layer: QgsVectorLayer) -> dict[str, dict[int, Any]]:
    """The text of each row, for the columns of a text file that QGIS may have misread.

    It takes the animals 007 and 7 for one. If a time is in the hour that this computer's clock
    skips in spring, it takes the whole column for dates with no time of day.
    """
    if layer.providerType() != "delimitedtext":
        return {}
    file, _, query = layer.source().partition("?")
    settings = [each for each in query.split("&") if not each.startswith(_GUESSING)]
    address = f"{file}?{'&'.join([*settings, 'detectTypes=no'])}"
    raw = QgsVectorLayer(address, "", "delimitedtext")
    rows = {feature.id(): feature.attributes() for feature in raw.getFeatures()}
    spelled = {}
    for index, field in enumerate(layer.dataProvider().fields()):
        texts = {row: cells[index] for row, cells in rows.items()}
        if not field.isNumeric() or any(_PADDED.match(str(text)) for text in texts.values()):
            spelled[field.name()] = texts
    return spelled


def _is_plain(field: QgsField) -> bool:
    return field.isNumeric() or field.type() in (QMetaType.Type.Bool, QMetaType.Type.QString)


def _as_text(cell: Any) -> str | None:
    """A time keeps its zone, or its lack of one. QGIS would assume this computer's."""
    if cell is None or QgsVariantUtils.isNull(cell):
        return None
    if isinstance(cell, QDateTime):
        if cell.timeSpec() != Qt.TimeSpec.LocalTime:
            return str(cell.toUTC().toString(_ISO))
        return f"{cell.date().toString(_ISO)}T{cell.time().toString(_ISO)}"
    return str(cell.toString(_ISO) if isinstance(cell, QDate | QTime) else cell)
