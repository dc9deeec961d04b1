"""Fixes: reading them, placing them in time and space, cleaning, resampling, making steps."""
