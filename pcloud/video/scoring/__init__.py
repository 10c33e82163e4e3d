"""Predicted images against recorded videos."""
