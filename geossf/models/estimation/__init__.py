"""Maximum likelihood and standard errors, on arrays."""
