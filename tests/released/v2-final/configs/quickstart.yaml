# From nothing to a model that reads the 3,755 common characters, in under five minutes on two cores.
alphabet: common
model: {size: tiny}
synth:
  fonts: [bundled]
  looks: {clean: 1}
  min_length: 5
  max_length: 16
  rare: 0.2
  everyday: 0
  blank: 0
  vertical: 0
  traditional: 0
data:
  train: [{synth: true}]
  val: [{synth: true, count: 1000}]
train:
  minutes: 4
  guided: 0.8
