# The shipped `modelnet40-invariant`: its whole prediction is unchanged by rotation, translation,
# scale and point order. The model's card gives the flags of its later stages.
seed_everything: 0
trainer:
  max_epochs: 40
  check_val_every_n_epoch: 8
data:
  name: modelnet40
  validation: 0.05
  batch_size: 64
  early_centres: [36]
  early_share: 0.7
  geometry:
    pose: invariant
    signs: soft
    centres: [64]
    neighbours: [27]
  augmentation:
    stretch: 0.15
    shift: 0.03
    reorder: 0.3
    graft: 0.3
model:
  network:
    encoding: wire
    attention: softmax
    relations: true
    wire_scale: 0.1
    width: 96
    depth: 4
    heads: 3
    embedding: [[32, 64]]
    pooled: 384
  optimisation:
    weight_decay: 0.15
    cooldown: 0.8
