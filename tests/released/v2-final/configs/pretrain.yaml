# A general model from rendered lines alone. docs/model-card.md tells how to give it open fonts, text and photographs.
alphabet: extended
model: {size: lite-deep}
synth:
  own_share: 0.35
  max_length: 48
  traditional: 0.14
  vertical: 0.025
data:
  train: [{synth: true}]
  val: [{synth: true, count: 600}]
  pool: 32
  equal_pixels: true
train:
  steps: 36000
  batch_size: 128
  lr: 2e-3
  warmup: 0.004
  decay: 0.25
  head_epsilon: 2e-4
  sampled: 0.995
  average: 0.998
  val_every: 1500
