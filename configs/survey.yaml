# Fine-tunes an airborne model on your own classified tiles: --init airborne --data.root tile.laz
# It is short and gentle, and generated buildings, bridges and trees keep classes that a tile lacks alive.
seed_everything: 0
trainer:
  max_epochs: 4
data:
  name: scenes
  augmentation:
    forget: 0.2
    graft: 0.25
    paste: 1
    terrain:
      buildings: 0.4
      bridges: 0.12
      trees: 0.3
model:
  class_weights: 0.1
  optimisation:
    learning_rate: 0.0005
    muon_rate: 0.001
