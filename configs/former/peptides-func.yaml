# As released. Only the runs that it started use it, to resume.
seed_everything: 0
trainer:
  max_epochs: 200
  gradient_clip_val: 1.0
data:
  name: graphs
  dataset: LRGBDataset
  arguments:
    name: Peptides-func
  level: graph
  task: multilabel
  spectral_inputs: true
  batch_size: 128
model:
  network:
    width: 96
    depth: 4
    heads: 4
    key_width: 16
    top_k: 15
    m: 10
  optimisation:
    learning_rate: 0.001
    muon_rate: 0.005
