"""Dataset layouts, augmentation and the Geometry cache."""
