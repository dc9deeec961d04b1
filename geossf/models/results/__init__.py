"""A fitted model, and everything that can be read from it."""
