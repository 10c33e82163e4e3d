"""What the commands do with a model of particles."""
