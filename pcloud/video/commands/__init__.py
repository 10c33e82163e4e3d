"""What the commands do with a visual model."""
