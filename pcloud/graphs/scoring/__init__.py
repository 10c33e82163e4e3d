"""Metrics and diagnostics of graph models."""
