# A segmenter of your own scenes: classified LAS or LAZ, or other files with labels. Add --init lidarhd.
seed_everything: 0
trainer:
  max_epochs: 20
data:
  name: scenes
model:
  optimisation:
    learning_rate: 0.004
    muon_rate: 0.008
    weight_decay: 0.1
