# The GPS network on any dataset of PyTorch Geometric: add --data.dataset CLASS and its --data.arguments.
seed_everything: 0
trainer:
  max_epochs: 100
data:
  name: graphs
model:
  network:
    attention: relu  # with WIRE, linear attention matched or beat k-MIP on each real graph
