# The shipped rope model: 13 markers on a real rope that is held at both ends, at 50 Hz.
seed_everything: 0
trainer:
  max_epochs: 18
  check_val_every_n_epoch: 18  # the validation clips are all slow ones, and would choose badly
  gradient_clip_val: 1.0
  precision: 32
data:
  name: episodes
  start: 60
  horizon: 50
  unroll: [1, 30]
  batch_size: 32
  steps: 200
  geometry:
    history: 5
    k: 4
  augmentation:
    about: z
    mirror: x
    noise: 0.1
model:
  network:
    local: message
    heads: 4
    key_width: 8
    depth: 2
    expansion: 2
    forces: true
  optimisation:
    learning_rate: 0.004
    muon_rate: 0.005
    weight_decay: 0.1
