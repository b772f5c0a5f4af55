# The original CRNN of crnn.pytorch, with the CTC loss alone.
# python train.py --config classic data.train=YOUR_LMDB
alphabet: labels
model: {name: classic}
train:
  epochs: 25
  batch_size: 16
  lr: 1e-3
  guided: 0
