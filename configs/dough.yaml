# The shipped dough model: every particle is a token, as pcloud simulate --material dough records them.
seed_everything: 0
trainer:
  max_epochs: 24
  check_val_every_n_epoch: 6
  gradient_clip_val: 1.0
data:
  name: episodes
  materials: true
  start: 2
  horizon: 30
  unroll: [1, 12]
  batch_size: 1
  steps: 560
  geometry:
    colors: false
    fields: [0.015, 0.035, 0.08]
    ground: z
    walkers: 4
    max_length: 3
  augmentation:
    about: z
    mirror: x
    pace: 0.2
model:
  network:
    depth: 2
    wide: mesh
    resting: true
  optimisation:
    learning_rate: 0.003
    muon_rate: 0.008
    weight_decay: 0.02
