"""The Interlacer and its integrator."""
