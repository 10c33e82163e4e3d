# The shipped semantickitti model: single sweeps of a scanner on a car, in 19 classes.
seed_everything: 0
trainer:
  max_epochs: 30
data:
  name: semantickitti
  validation: 0.0
  crop: 20000
  balance: 0.7
  geometry:
    voxels: [0.2, 0.6, 1.8]
    inputs: [intensity, sensor]
  augmentation:
    rise: 0.1
model:
  optimisation:
    learning_rate: 0.004
    muon_rate: 0.008
    weight_decay: 0.1
