"""What the tasks on public benchmarks share."""
