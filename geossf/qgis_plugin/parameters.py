"""The fields of the tools' dialogs. A field's name is geossf's option, in capitals."""

from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterString,
)

Kind = Qgis.ProcessingSourceType
Parameter = Any


def text(name: str, about: str, *, optional: bool = True) -> Parameter:
    return QgsProcessingParameterString(name, about, optional=optional)


def count(name: str, about: str, least: int = 1) -> Parameter:
    return QgsProcessingParameterNumber(name, about, optional=True, minValue=least)


def number(name: str, about: str) -> Parameter:
    kind = Qgis.ProcessingNumberParameterType.Double
    return QgsProcessingParameterNumber(name, about, kind, optional=True, minValue=0)


def switch(name: str, about: str) -> Parameter:
    return QgsProcessingParameterBoolean(name, about, defaultValue=False)


def choice(name: str, about: str, *options: str) -> Parameter:
    return QgsProcessingParameterEnum(
        name, about, options, defaultValue=options[0], usesStaticStrings=True
    )


def features(name: str, about: str, kind: Any, *, optional: bool = True) -> Parameter:
    return QgsProcessingParameterFeatureSource(name, about, [kind], optional=optional)


def layers(name: str, about: str, kind: Any) -> Parameter:
    return QgsProcessingParameterMultipleLayers(name, about, kind, optional=True)


def column(name: str, about: str, of: str, *, several: bool = False) -> Parameter:
    return QgsProcessingParameterField(
        name, about, parentLayerParameterName=of, allowMultiple=several, optional=True
    )


def advanced(*parameters: Parameter) -> list[Parameter]:
    for each in parameters:
        each.setFlags(each.flags() | Qgis.ProcessingParameterFlag.Advanced)
    return list(parameters)


def track() -> list[Parameter]:
    return [
        features("TRACK", "Fixes", Kind.VectorPoint, optional=False),
        column("ID", "Animal (found by its name if empty)", "TRACK"),
        column("TIME", "Time, or date and time (found if empty)", "TRACK", several=True),
        text("TZ", "Zone of times that state none, such as Europe/Oslo (UTC if empty)"),
        *advanced(text("TIME_FORMAT", "Spelling of times, such as %d/%m/%Y %H:%M")),
    ]


def timing(about: str = "Time between fixes, such as 4h") -> list[Parameter]:
    tolerance = text("TOLERANCE", "How far a step may be from that time (10% if empty)")
    return [text("EVERY", about), *advanced(tolerance)]


def covariates() -> list[Parameter]:
    folder = Qgis.ProcessingFileParameterBehavior.Folder
    return [
        layers("RASTERS", "Rasters", Kind.Raster),
        layers("DISTANCES", "Distance to the features of", Kind.VectorAnyGeometry),
        *advanced(QgsProcessingParameterFile("LAYERS", "Folder of layers", folder, optional=True)),
    ]


def domain(about: str) -> list[Parameter]:
    return [
        choice("DOMAIN", about, "mcp", "kde", "buffer"),
        number("LEVEL", "Share of fixes, from 0 to 1 (if empty: 1 for an mcp, 0.95 for a kde)"),
        number("DISTANCE", "Metres around each fix, for a buffer"),
        *advanced(text("BANDWIDTH", "Bandwidth of a kde: reference, plugin, or metres")),
    ]


def exclude() -> list[Parameter]:
    return advanced(features("EXCLUDE", "Where animals cannot go", Kind.VectorPolygon))
