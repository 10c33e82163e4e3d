"""Accuracy, mIoU and diagnostics of shape models."""
