# The shipped `modelnet40`: a WIRE point cloud transformer sized for a CPU. It expects z up.
seed_everything: 0
trainer:
  max_epochs: 128
  check_val_every_n_epoch: 4
data:
  name: modelnet40
  validation: 0.05
  batch_size: 64
  early_centres: [48]
  early_share: 0.875
  geometry:
    centres: [128]
    neighbours: [27]
  augmentation:
    graft: 0.3
model:
  network:
    encoding: wire
    attention: softmax
    width: 96
    depth: 3
    heads: 3
    embedding: [[32, 64]]
    pooled: 384
