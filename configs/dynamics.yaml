# An Interlacer of your own episodes, in 2-D or 3-D. For dense particles, also set data.geometry.spacing.
seed_everything: 0
trainer:
  max_epochs: 20
  gradient_clip_val: 1.0
  precision: 32
data:
  name: episodes
  materials: true
model:
  optimisation:
    muon_rate: 0.005
