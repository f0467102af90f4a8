# An LSTM on sliding windows, with attention pooling, GE2E and the segment loss.
task: speaker

# No VAD, and no mean removed: each of AN4's speakers keeps one microphone and one room.
features:
  kind: fbank
  num_mel_bins: 64
  speeds: [0.9, 1.0, 1.1]

crops: {shortest: 200, longest: 200}
groups: {speakers: 12, utterances: 3, center: true}

model: {name: lstm, subsampling: 4, layers: 1, width: 128}
pooling: {name: mean}
input_statistics: 2
embedding_size: 256
windows: {length: 80, shift: 60, pooling: {name: multihead, heads: 2, width: 32}}
loss: {name: ge2e, form: softmax, segments: average}

train:
  optimizer: adamw
  learning_rate: 1.5e-3
  weight_decay: 0.1
  clip_norm: 5
  batch_size: 1  # group
  average_best: 3

# Eight dev speakers give a noisy EER, so it can reject an iteration but not stop training.
schedule:
  metric: eer
  max_iterations: 7
  keep_rate_iterations: 3
  warmup_iterations: 1
  start_halving_below: 100
  stop_below: 0
  rejections_to_survive: 7
  halving_factor: 0.6
  data_fraction_angle: 0

backend: {lda: 200, scoring: plda, shrinkage: 0.01, snorm: 50}
