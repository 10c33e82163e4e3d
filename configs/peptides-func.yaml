# Ten functions of peptides, scored by average precision.
# The recipe of benchmarks/graph_tasks.py, which reads the SMILES. It has not met PyTorch Geometric's copy.
seed_everything: 0
trainer:
  max_epochs: 26
  gradient_clip_val: 1.0
data:
  name: graphs
  dataset: LRGBDataset
  arguments:
    name: Peptides-func
  level: graph
  task: multilabel
  batch_size: 32
model:
  network:
    width: 48
    depth: 4
    heads: 2
    attention: none
    encoding: none
    readout: 256
    readout_dropout: 0.2
  optimisation:
    learning_rate: 0.002
    muon_rate: 0.01
    weight_decay: 0.05
