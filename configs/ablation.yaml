# The short, equal budget of benchmarks/ablation.py: about a minute a run on one core.
seed_everything: 0
trainer:
  max_epochs: 5
  check_val_every_n_epoch: 5
data:
  name: modelnet40
  validation: 0.2
  batch_size: 64
  geometry:
    centres: [48]
    neighbours: [23]
model:
  network:
    width: 64
    depth: 3
    heads: 2
