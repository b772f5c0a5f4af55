version: 1
output: run
seed: 0
alphabet: auto
model:
  name: modern
  size: small
  height: 32
  hidden: 8
  width: null
loss:
  backend: auto
data:
  train:
  - path: lines.lmdb
    synth: null
    name: null
    weight: null
    format: null
    label_table: null
    image_folder: null
    count: 1000
  val:
  - path: lines.lmdb
    synth: null
    name: null
    weight: null
    format: null
    label_table: null
    image_folder: null
    count: 1000
  holdout: 0.05
  augment: 0.0
  effects:
    strokes: true
    recrop: true
    shrink: true
    blur: true
    tone: true
    soil: true
    invert: true
  pool: 64
  equal_pixels: true
  echo: 1
  workers: 0
synth:
  fonts:
  - bundled
  - system
  looks:
    paper: 0.42
    screen: 0.05
    shop: 0.31
    photo: 0.13
    video: 0.07
    display: 0.02
  backgrounds: []
  min_length: 1
  max_length: 40
  rare: 0.08
  everyday: 0.35
  misprints: 0.0
  corpus: []
  patterns: []
  own_share: 1.0
  blank: 0.005
  vertical: 0.0
  traditional: 0.05
train:
  steps: 150
  epochs: null
  minutes: null
  batch_size: 8
  accumulate: 1
  optimizer: muon
  lr: 0.001
  warmup: 0.03
  decay: 1.0
  weight_decay: 0.0
  head_epsilon: 1.0e-08
  clip: 5.0
  guided: auto
  sampled: 0.0
  average: 0.9
  val_every: 50
  val_lines: null
  patience: null
  save_minutes: 5.0
  device: auto
  devices: 1
  precision: float32
  compile: false
finetune:
  checkpoint: start.pt
  alphabet: null
  preset: null
  width: null
  mean: null
  std: null
  add_characters: true
  replay: 0.0
  replay_labels: 0.5
  blend: 0.45
  steady_head: true
  lm: true
  freeze_cnn: false
  freeze_early: 0.0
  freeze_norm: false
