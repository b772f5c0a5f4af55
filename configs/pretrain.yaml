# The bundled model's recipe. docs/model-card.md tells how to gather its fonts and extend the run.
alphabet: default
model: {size: lite}
synth: {max_length: 24, vertical: 0}
data:
  train: [{synth: true}]
  val: [{synth: true, count: 300}]
  pool: 48
train:
  steps: 9000
  batch_size: 96
  lr: 4e-3
  guided: 0.5
  sampled: 0.94
