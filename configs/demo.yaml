# A small invariant model on generated shapes: it needs no data and trains in seconds.
seed_everything: 0
trainer:
  max_epochs: 10
data:
  name: generated
  batch_size: 32
  geometry:
    pose: invariant
    signs: soft
    points: 512
    centres: [32]
    neighbours: [24]
model:
  network:
    width: 64
    depth: 2
    heads: 2
    pooled: 128
    head: [128]
    relations: true
