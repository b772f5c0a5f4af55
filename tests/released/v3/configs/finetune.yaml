# python train.py --config finetune data.train=YOUR_LINES
# The learning rate and some other keys follow the checkpoint's family: see docs/configs.md.
finetune:
  checkpoint: pretrained
  replay: 0.5
  replay_labels: 0.5
  steady_head: true
synth:
  looks: {paper: 0.42, screen: 0.05, shop: 0.31, photo: 0.13, video: 0.07, display: 0.02}
  vertical: 0
data:
  augment: 0.85
train:
  minutes: 10
  weight_decay: 0
