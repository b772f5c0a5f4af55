# The original CRNN of crnn.pytorch, with the CTC loss alone.
# On a GPU, raise train.batch_size.
# python train.py --config classic data.train=YOUR_LMDB
alphabet: labels
model: {name: classic}
train:
  epochs: 25
  batch_size: 8
  optimizer: adamw
  lr: 3e-4
  guided: 0
