"""Rollouts as text, curves, animations and ParaView files."""
