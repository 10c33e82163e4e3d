"""Lightning modules: losses, metrics, optimisers, and what a training run leaves behind."""
