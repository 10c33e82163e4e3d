# The short, equal budget of benchmarks/ablation.py.
seed_everything: 0
trainer:
  max_epochs: 4
  check_val_every_n_epoch: 4
data:
  name: modelnet40
  validation: 0.2
  batch_size: 64
  geometry:
    centres: [32]
    neighbours: [27]
model:
  network:
    width: 64
    depth: 3
    heads: 2
    pooled: 128
