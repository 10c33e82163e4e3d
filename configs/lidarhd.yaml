# The shipped lidarhd model: airborne LiDAR in six classes.
seed_everything: 0
trainer:
  max_epochs: 30
data:
  name: lidarhd
  validation: 0.0
  geometry:
    voxels: [0.4, 1.0, 2.5]
    inputs: [intensity, returns]
  augmentation:
    thin: 0.75
model:
  optimisation:
    learning_rate: 0.004
    muon_rate: 0.008
    weight_decay: 0.1
