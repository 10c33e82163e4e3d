"""Released paths, whose names live elsewhere."""
