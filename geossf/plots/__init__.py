"""Figures from plain tables and maps."""
