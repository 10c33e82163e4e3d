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
    terrain:
      share: 0.0
model:
  votes: 3
  strata:  # as IGN defines low, medium and high vegetation
    ground: 2
    classes: [3, 4, 5]
    heights: [0.5, 1.5]
  optimisation:
    learning_rate: 0.004
    muon_rate: 0.008
    weight_decay: 0.1
