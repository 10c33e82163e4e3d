# The shipped `shapenetpart-scan`: a part segmenter of objects as a depth sensor sees them.
# Start it with: --init shapenetpart --model.network.encoding none
seed_everything: 0
trainer:
  max_epochs: 16
  check_val_every_n_epoch: 4
data:
  name: shapenetpart
  validation: 0.03
  balance: 0.3
  batch_size: 32
  queries: 192
  early_centres: [48]
  early_share: 0.75
  geometry:
    centres: [96]
    neighbours: [23]
  augmentation:
    stretch: 0.15
    heading: 180
    mirror: "y"
    sensor:
      view: 0.45
      elevation: [5, 55]
      dense: 0.6
      noisy: 0.25
      noise: 0.02
      uneven: 0.1
      sparse: 0.1
      floor: 0.1
      wall: 0.03
      strays: 0.1
model:
  label_smoothing: 0.0
  network:
    # A scan's spectrum depends on the viewpoint, and would have to be solved anew at every step.
    encoding: none
    attention: softmax
    relations: true
    width: 96
    depth: 3
    heads: 3
    embedding: [[32, 64]]
    pooled: 192
    head: []
    dropout: 0.1
  optimisation:
    weight_decay: 0.1
    cooldown: 0.85
