# As released. Only the runs that it started use it, to resume.
seed_everything: 0
trainer:
  max_epochs: 100
  gradient_clip_val: 1.0
data:
  name: graphs
  dataset: GNNBenchmarkDataset
  arguments:
    name: PATTERN
  level: node
  task: classification
  spectral_inputs: true
  batch_size: 32
model:
  balance: 1.0  # the pattern's nodes are few
  network:
    width: 64
    depth: 6
    heads: 4
    key_width: 16
    top_k: 15
    m: 16
  optimisation:
    learning_rate: 0.001
    muon_rate: 0.005
