# python train.py --config finetune data.train=YOUR_LINES
finetune:
  checkpoint: pretrained
  replay: 0.5
  freeze_norm: true
synth:
  # Plain print is what a model has most to lose on.
  looks: {paper: 0.6, screen: 0.1, shop: 0.2, photo: 0.1}
train:
  minutes: 10
  lr: 2e-4
