# The shipped tabletop model: two arms over a table, as pcloud simulate records them.
seed_everything: 0
trainer:
  max_epochs: 12
  check_val_every_n_epoch: 6
  gradient_clip_val: 1.0
  precision: 32
data:
  name: episodes
  start: 8
  horizon: 20
  particles: 4096
  early_particles: 2048
  early_share: 0.75
  unroll: [1, 8]
  batch_size: 4
  steps: 150
  geometry:
    spacing: 0.025
    pieces: 0.02
  augmentation:
    about: z
    mirror: x
model:
  network:
    heads: 2
    resting: true
  optimisation:
    learning_rate: 0.003
    muon_rate: 0.005
