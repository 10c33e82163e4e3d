# A classifier of your own files: --data.root holds a folder for each class. Add --init modelnet40.
seed_everything: 0
trainer:
  max_epochs: 30
data:
  name: class-folders
  validation: 0.15
  test: 0.15
  balance: 0.5
  batch_size: 16
  geometry:
    centres: [64]
    neighbours: [27]
  augmentation:
    stretch: 0.1
model:
  label_smoothing: 0.1
  network:
    relations: true
    wire_scale: 0.1
  optimisation:
    muon_rate: 0.003
