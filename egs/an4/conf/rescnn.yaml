# Deep Speaker's residual CNN, narrowed, with the triplet loss.
task: speaker

# No VAD, and no mean removed: each of AN4's speakers keeps one microphone and one room.
features:
  kind: fbank
  num_mel_bins: 64
  speeds: [0.9, 1.0, 1.1]

crops: {shortest: 100, longest: 160}
groups: {speakers: 8, utterances: 4, center: true}

model: {name: rescnn, channels: [8, 16, 24, 32], blocks: 1, subsampling: 8, squeeze_excitation: true}
pooling: {name: mean}
input_statistics: 1
embedding_size: 256
loss: {name: triplet, margin: 0.5}

train:
  optimizer: adamw
  learning_rate: 2e-3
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
