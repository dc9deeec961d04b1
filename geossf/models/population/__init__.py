"""Many animals: mixed models, and two-stage analysis."""
