# The shipped cube model: real tosses, learned by a contact solver for rigid bodies on level ground.
seed_everything: 0
trainer:
  max_epochs: 12
  check_val_every_n_epoch: 2
  gradient_clip_val: 1.0
  precision: 32
data:
  name: cube_toss
  start: 2
  horizon: 80
  unroll: [16, 80]
  batch_size: 128
  steps: 60
  openings: 0.4
  geometry:
    pieces: 0.12
    colors: false
    ground: z
  augmentation:
    noise: 0
    instances: 1.0
model:
  network:
    rigid: true
    width: 48
  optimisation:
    learning_rate: 0.004
    muon_rate: 0.01
    weight_decay: 0.01
