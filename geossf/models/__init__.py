"""Formulas, fitting and results."""
