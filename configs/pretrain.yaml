# The bundled model's recipe, for a GPU with 16 cores. docs/model-card.md tells how to give it fonts, text and photographs.
alphabet: full
model: {size: lite-wide, width_scale: 1.15}
loss: {soft_cap: 0.7}
synth:
  own_share: 0.45
  max_length: 56
  traditional: 0.14
  vertical: 0.025
  rare: 0.1
  misprints: 0.16
  blank: 0.006
data:
  train: [{synth: true}]
  val: [{synth: true, count: 600}]
  pool: 12
  equal_pixels: true
  echo: 6
train:
  minutes: 20
  batch_size: 1024
  lr: 2e-3
  warmup: 0.15
  decay: 0.5
  head_epsilon: 2e-6
  average: 0.999
# When it goes on from earlier weights, every layer learns and nothing is blended back.
finetune:
  freeze_early: 0
  blend: 0
