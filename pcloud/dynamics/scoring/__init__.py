"""Rollouts against recorded episodes."""
