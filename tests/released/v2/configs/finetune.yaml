# python train.py --config finetune data.train=YOUR_LINES
finetune:
  checkpoint: pretrained
  replay: 0.3
  blend: 0.45
  steady_head: true
synth:
  looks: {paper: 0.45, screen: 0.05, shop: 0.35, photo: 0.15}
  vertical: 0
data:
  augment: 0.85
  pool: 64
train:
  minutes: 10
  lr: 1.5e-3
  weight_decay: 0
