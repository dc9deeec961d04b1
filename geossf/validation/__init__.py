"""Checks of a model against data."""
