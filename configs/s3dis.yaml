# Rooms of S3DIS, scored on Area 5. It has been run on generated rooms only, so nothing here is tuned.
seed_everything: 0
trainer:
  max_epochs: 200
data:
  name: s3dis
  validation: 0.05
  crop: 60000
  geometry:
    voxels: [0.05, 0.15, 0.45]
    inputs: [colors]
  augmentation:
    thin: 0.8
    paste: 0  # it would stand pieces of ceiling and wall in the room
model:
  optimisation:
    learning_rate: 0.004
    muon_rate: 0.008
