# The bundled model's recipe. docs/model-card.md tells how to gather its material and extend the run.
alphabet: extended
model: {size: lite-deep}
synth:
  fonts: runs/material/fonts
  backgrounds: runs/material/photos
  corpus:
    - runs/material/text/paragraphs.txt
    - runs/material/text/sentences.txt
    - runs/material/text/traditional.txt
    - runs/material/text/addresses.txt
    - runs/material/text/english.txt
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
