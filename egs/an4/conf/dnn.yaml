# The classic system: spliced frames, shuffled into a sigmoid network, under newbob's defaults.
task: hybrid

features:
  kind: fbank
  num_mel_bins: 40

targets:
  states_per_phone: 3
  max_states: 500

input: {splice: 5}
chunks: {length: 1, buffer: 81920}

# For a large corpus, the classic size is 7 × 2,048: `layers: 7` and `width: 2048`.
model:
  name: feedforward
  layers: 4
  width: 512
  activation: sigmoid

train:
  optimizer: sgd
  learning_rate: 0.08
  momentum: 0.9
  batch_size: 256

schedule:
  name: newbob
  rule: nerv

decode:
  acoustic_scales: [0.1, 0.15, 0.2, 0.3]
  word_penalties: [-2, -1, 0]
