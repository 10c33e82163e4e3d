"""The point cloud transformer, as a classifier and as a part segmenter."""
