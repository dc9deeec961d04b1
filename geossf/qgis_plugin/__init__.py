"""The QGIS plugin. It runs in QGIS's Python, so it imports nothing from geossf."""

from typing import Any


def classFactory(iface: Any) -> Any:
    """What QGIS calls to load a plugin."""
    from .provider import Plugin

    return Plugin()
