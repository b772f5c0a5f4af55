# The bundled model's recipe. docs/model-card.md tells how to gather its fonts.
alphabet: default
model: {size: small}
data:
  train: [{synth: true}]
  val: [{synth: true, count: 2000}]
  pool: 8
train:
  minutes: 18
  batch_size: 384
  lr: 3e-3
  guided: 0.1
