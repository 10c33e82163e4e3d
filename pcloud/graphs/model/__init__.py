"""The GPS network."""
