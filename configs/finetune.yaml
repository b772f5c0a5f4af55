# python train.py --config finetune data.train=YOUR_LINES
finetune:
  checkpoint: pretrained
  replay: 0.3
  freeze_norm: true
train:
  minutes: 10
  lr: 3e-4
