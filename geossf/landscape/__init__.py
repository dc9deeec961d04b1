"""Layers, and sampling them at points and along lines."""
