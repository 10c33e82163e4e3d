trainer:
  max_epochs: 2
data:
  name: spheres
