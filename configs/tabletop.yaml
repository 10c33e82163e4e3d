# The shipped tabletop model: two arms over a table, as pcloud simulate --varied records them.
seed_everything: 0
trainer:
  max_epochs: 20
  check_val_every_n_epoch: 5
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
  steps: 240
  openings: 0.08
  geometry:
    spacing: 0.025
    pieces: 0.02
    colors: false
    contacts: true
    ground: z
    smoothing: 0.05
  augmentation:
    about: z
    mirror: x
    jitter: 0.0015
    one_view: 0.25
    no_static: 0.5
    instances: 0.8
model:
  network:
    heads: 2
    resting: true
  optimisation:
    learning_rate: 0.003
    muon_rate: 0.005
