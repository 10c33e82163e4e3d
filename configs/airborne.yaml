# The shipped airborne model: surveys of any density and relief. datasets/airborne.md lists its sites.
seed_everything: 0
trainer:
  max_epochs: 100
data:
  name: scenes
  validation: 0.0
  test: 0.0
  crop: 12000
  unlabelled: [0, 9, 65, 66, 67]  # water, of which there is too little; artefacts and virtual points
  las_classes: [1, 2, 3, 4, 5, 6, 7, 17, 18]
  partial:
    "nl_*": {1: [1, 3, 4, 5], 26: [1, 6, 17]}  # AHN has no class for trees; 26 is civil structures
    "fr_870000*": {1: [1, 2, 3, 4, 5]}
    "fr_crop_3*": {3: [2, 3]}  # a field whose low vegetation is as thin as other surveys' ground
    "nz_*": {3: [2, 3, 4, 5], 4: [4, 5]}  # its strata part at other heights
  geometry:
    voxels: [0.8, 2.2, 6.0, 16.0]
    k: 10
    inputs: [returns]
    slopes: true
  augmentation:
    stretch: 0.2
    rise: 0.15
    forget: 0.35
    graft: 0.25
    paste: 1
    terrain:
      share: 0.9
      slope: 40
      waves: [6, 250]
      broken: 0.75
      steps: [1, 30]
      noise: 0.22
      buildings: 0.4
      bridges: 0.12
      trees: 0.35
model:
  class_weights: [1, 1.5, 1, 1.2, 1, 1, 2, 1, 2]
  strata:  # as IGN defines low, medium and high vegetation
    ground: 2
    classes: [3, 4, 5]
    heights: [0.5, 1.5]
    triangulate: true
    tolerance: 0.15
    building: 6
  network:
    widths: [32, 48, 64, 64]
    depths: [1, 2, 2, 1]
    returns: [1, 1, 1, 0]
    attention: none
  optimisation:
    learning_rate: 0.004
    muon_rate: 0.008
    weight_decay: 0.05
