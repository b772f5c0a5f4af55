# The bundled model's recipe. docs/model-card.md tells how to gather its fonts.
alphabet: default
model: {size: tiny}
synth: {max_length: 20}
data:
  train: [{synth: true}]
  val: [{synth: true, count: 300}]
train:
  steps: 15000
  guided: 0.85
