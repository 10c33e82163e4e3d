"""Finding, unpacking, caching and splitting datasets."""
