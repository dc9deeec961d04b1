"""Movement from a model: the next step, whole tracks, and use of space."""
