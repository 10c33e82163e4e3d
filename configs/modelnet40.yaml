# The shipped `modelnet40`: a WIRE point cloud transformer sized for a CPU. It expects z up.
seed_everything: 0
trainer:
  max_epochs: 56
  check_val_every_n_epoch: 8
data:
  name: modelnet40
  validation: 0.05
  batch_size: 64
  early_centres: [48]
  early_share: 0.75
  geometry:
    centres: [80]
    neighbours: [27]
  augmentation:
    stretch: 0.2
    graft: 0.4
model:
  network:
    encoding: wire
    attention: softmax
    relations: true
    wire_scale: 0.1
    width: 96
    depth: 3
    heads: 3
    embedding: [[32, 64]]
    pooled: 384
  optimisation:
    weight_decay: 0.15
