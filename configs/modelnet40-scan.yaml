# The shipped `modelnet40-scan`: a classifier of objects as a depth sensor sees them, with z up.
# Start it with: --init modelnet40 --model.network.encoding none
seed_everything: 0
trainer:
  max_epochs: 32
  check_val_every_n_epoch: 8
data:
  name: modelnet40
  validation: 0.03
  batch_size: 64
  early_centres: [48]
  early_share: 0.8
  geometry:
    centres: [80]
    neighbours: [27]
  augmentation:
    stretch: 0.15
    heading: 180
    graft: 0.2
    sensor:
      view: 0.45
      elevation: [5, 55]
      dense: 0.25
      noisy: 0.5
      noise: 0.028
      uneven: 0.1
      sparse: 0.2
      floor: 0.18
      wall: 0.05
      strays: 0.2
model:
  network:
    # A scan's spectrum depends on the viewpoint, and would have to be solved anew at every step.
    encoding: none
    attention: softmax
    relations: true
    width: 96
    depth: 3
    heads: 3
    embedding: [[32, 64]]
    pooled: 384
  optimisation:
    weight_decay: 0.1
    cooldown: 0.85
