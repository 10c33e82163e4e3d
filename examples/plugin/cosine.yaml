# A small classifier with the dataset and the attention kind of this plugin.
trainer:
  max_epochs: 5
data:
  name: shape-arrays
  geometry:
    points: 256
    centres: [24]
model:
  network:
    width: 48
    depth: 2
    attention: cosine
    attention_options:
      temperature: 0.2
