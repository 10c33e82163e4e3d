# A segmenter of your own files, each with a label field or a label file. Add --init shapenetpart.
seed_everything: 0
trainer:
  max_epochs: 40
data:
  name: labelled-files
  validation: 0.15
  test: 0.15
  batch_size: 8
  queries: 512
  geometry:
    centres: [64]
    neighbours: [23]
  augmentation:
    stretch: 0.1
    mirror: ""  # left and right may be different parts
model:
  label_smoothing: 0.0
  network:
    relations: true
    wire_scale: 0.1
    pooled: 192
    head: []
    dropout: 0.1
  optimisation:
    learning_rate: 0.004
    muon_rate: 0.005
