"""IoU and diagnostics of scene segmenters."""
