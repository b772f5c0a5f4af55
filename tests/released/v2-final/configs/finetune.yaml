# python train.py --config finetune data.train=YOUR_LINES
finetune:
  checkpoint: pretrained
  replay: 0.5
  replay_labels: 0.5
  blend: 0.45
  steady_head: true
  freeze_early: 0.3
synth:
  looks: {paper: 0.42, screen: 0.05, shop: 0.31, photo: 0.13, video: 0.07, display: 0.02}
  vertical: 0
data:
  augment: 0.85
  pool: 64
  equal_pixels: true
train:
  minutes: 10
  lr: 1.5e-3
  weight_decay: 0
