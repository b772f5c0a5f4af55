output: 'run'
seed: 0
alphabet: labels
model:
  name: modern
  size: tiny
  height: 32
  hidden: 8
  width: null
loss:
  backend: auto
data:
  train:
  - path: 'lines.lmdb'
    synth: null
    name: null
    weight: null
    format: null
    label_table: null
    count: 1000
  val:
  - path: 'lines.lmdb'
    synth: null
    name: null
    weight: null
    format: null
    label_table: null
    count: 1000
  holdout: 0.05
  augment: 0.0
  pool: 16
  workers: auto
synth:
  fonts:
  - bundled
  - system
  looks:
    paper: 0.3
    screen: 0.06
    shop: 0.46
    photo: 0.18
  min_length: 1
  max_length: 40
  rare: 0.08
  corpus: []
  patterns: []
  own_share: 1.0
  blank: 0.005
  vertical: 0.03
  traditional: 0.05
train:
  steps: 150
  epochs: null
  minutes: null
  batch_size: 8
  accumulate: 1
  optimizer: muon
  lr: 0.003
  warmup: 0.03
  weight_decay: 0.05
  clip: 5.0
  guided: auto
  average: 0.0
  val_every: null
  val_lines: null
  patience: null
  save_minutes: 5.0
  device: auto
  devices: 1
  precision: auto
  compile: false
finetune:
  checkpoint: null
  alphabet: null
  preset: null
  width: null
  mean: null
  std: null
  add_characters: true
  replay: 0.0
  freeze_cnn: false
  freeze_norm: false
