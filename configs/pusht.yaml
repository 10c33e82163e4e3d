# The shipped pusht model: random pushes in gym-pusht, as examples/record_pusht.py records them.
seed_everything: 0
trainer:
  max_epochs: 12
  check_val_every_n_epoch: 3
  gradient_clip_val: 1.0
  precision: 32
data:
  name: episodes
  start: 1
  horizon: 6
  unroll: [1, 4]
  batch_size: 32
  steps: 400
  openings: 0.4
  geometry:
    history: 2
    pieces: 30
    colors: false
    contacts: true
    walkers: 4
    max_length: 3
  augmentation:
    noise: 0.05
    about: z
    mirror: x
    instances: 1.0
model:
  network:
    width: 48
    depth: 2
    resting: true
  optimisation:
    learning_rate: 0.003
    muon_rate: 0.008
