"""What the commands do with a scene segmenter."""
