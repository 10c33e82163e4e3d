"""The tasks of `pcloud plan` that need a model: each runs in a simulator that the planner never sees."""
