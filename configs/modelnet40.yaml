# The shipped `modelnet40`: a WIRE point cloud transformer sized for a CPU. It expects z up.
seed_everything: 0
trainer:
  max_epochs: 100
data:
  name: modelnet40
  validation: 0.05
  batch_size: 64
