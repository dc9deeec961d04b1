"""Files that an analysis leaves behind."""
