"""Predicted videos as text, curves and animations."""
