# training data: c68d41243ebdd692
# lightning.pytorch==2.6.6
seed_everything: 0
trainer:
  accelerator: auto
  strategy: auto
  devices: 1
  num_nodes: 1
  precision: 32
  logger: false
  callbacks: null
  fast_dev_run: false
  max_epochs: 2
  min_epochs: null
  max_steps: -1
  min_steps: null
  max_time: null
  limit_train_batches: 4
  limit_val_batches: null
  limit_test_batches: null
  limit_predict_batches: null
  overfit_batches: 0.0
  val_check_interval: null
  check_val_every_n_epoch: 1
  num_sanity_val_steps: 0
  log_every_n_steps: null
  enable_checkpointing: false
  enable_progress_bar: null
  enable_model_summary: false
  accumulate_grad_batches: 1
  gradient_clip_val: null
  gradient_clip_algorithm: null
  deterministic: null
  benchmark: null
  inference_mode: true
  use_distributed_sampler: false
  profiler: null
  detect_anomaly: false
  barebones: false
  plugins: null
  sync_batchnorm: false
  reload_dataloaders_every_n_epochs: 1
  default_root_dir: null
  enable_autolog_hparams: true
  model_registry: null
model:
  network:
    encoding: wire
    attention: softmax
    width: 16
    depth: 1
    heads: 2
    expansion: 2
    wire_scale: 0.3
    embedding:
    - - 8
      - 8
    use_neighbours: true
    use_position: true
    relations: true
    concatenate: false
    pooled: 16
    head:
    - 16
    dropout: 0.3
    key_width: null
    top_k: 10
    hops: 2
  optimisation:
    learning_rate: 0.01
    muon_rate: 0.01
    weight_decay: 0.05
    warmup: 0.05
    cooldown: 0.7
  label_smoothing: 0.2
data:
  name: generated
  root: null
  up: null
  variant: null
  cache: null
  validation: 0.1
  test: 0.15
  label_field: null
  unlabelled: null
  balance: 0.0
  queries: 192
  batch_size: 64
  early_centres: null
  early_share: 0.85
  workers: 0
  geometry:
    points: 64
    pose: invariant
    k: 20
    m: 10
    backend: auto
    weighting: fading
    normalised: false
    signs: soft
    centres:
    - 12
    neighbours:
    - 8
  augmentation:
    stretch: 0.25
    shift: 0.05
    mirror: xy
    heading: 0.0
    reorder: 0.0
    flip_signs: true
    graft: 0.0
out: run-shapes-1
json: false
init: null
