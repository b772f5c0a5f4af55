# The larger network, for a GPU. Put data.train=YOUR_LMDB in place of the rendered lines, or list both.
model: {size: base, height: 48}
data:
  train: [{synth: true}]
  pool: 8
train:
  steps: 100000
  batch_size: 256
  lr: 2e-3
  val_every: 5000
  val_lines: 10000
  average: 0.999
