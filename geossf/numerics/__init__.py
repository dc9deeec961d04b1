"""Compiled loops on plain arrays. Nothing here knows about tables or GIS."""
