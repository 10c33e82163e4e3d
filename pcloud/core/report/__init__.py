"""The HTML report, and pictures that any family can use."""
