# The shipped `shapenetpart-invariant`: its labels are unchanged by rotation, translation, scale and
# point order.
seed_everything: 0
trainer:
  max_epochs: 24
  check_val_every_n_epoch: 4
data:
  name: shapenetpart
  validation: 0.04
  balance: 0.3
  batch_size: 32
  queries: 192
  early_centres: [48]
  early_share: 0.75
  geometry:
    pose: invariant
    signs: soft
    centres: [96]
    neighbours: [23]
  augmentation:
    stretch: 0.15
    shift: 0.03
    reorder: 0.3
model:
  label_smoothing: 0.0
  network:
    encoding: wire
    attention: softmax
    relations: true
    wire_scale: 0.1
    width: 96
    depth: 3
    heads: 3
    embedding: [[32, 64]]
    pooled: 192
    head: []
    dropout: 0.1
  optimisation:
    weight_decay: 0.1
