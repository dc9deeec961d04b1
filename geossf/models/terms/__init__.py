"""The language of formulas, and the recipe that computes a model's columns."""
