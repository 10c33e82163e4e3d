# As released. Only the runs that it started use it, to resume.
seed_everything: 0
trainer:
  max_epochs: 100
data:
  name: graphs
