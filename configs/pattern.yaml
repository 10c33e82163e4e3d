# Find the nodes of a planted pattern. Its usual figure is the mean class accuracy.
# The recipe of benchmarks/graph_tasks.py, which generates such graphs. It has not met the authors' files.
seed_everything: 0
trainer:
  max_epochs: 4
  gradient_clip_val: 1.0
data:
  name: graphs
  dataset: GNNBenchmarkDataset
  arguments:
    name: PATTERN
  level: node
  task: classification
  batch_size: 16
model:
  balance: 1.0  # the pattern's nodes are few
  network:
    width: 32
    depth: 6
    heads: 2
    attention: none
    encoding: none
  optimisation:
    learning_rate: 0.002
    muon_rate: 0.01
    weight_decay: 0.05
