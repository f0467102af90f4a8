# A small ECAPA-TDNN with a CosFace head.
task: speaker

# No VAD, and no mean removed: each of AN4's speakers keeps one microphone and one room.
features:
  kind: fbank
  num_mel_bins: 64
  speeds: [0.9, 1.0, 1.1]

crops: {shortest: 150, longest: 250}
groups: {speakers: 32, utterances: 1, center: true}

model: {name: ecapa, subsampling: 4, width: 64, branches: 4, last_width: 96}
pooling: {name: attentive_statistics, width: 32}
input_statistics: 6
embedding_size: 320
loss: {name: cosface, scale: 10, margin: 0.1, warmup_iterations: 2}

train:
  optimizer: adamw
  learning_rate: 4e-3
  weight_decay: 0.1
  clip_norm: 5
  batch_size: 1  # group
  average_best: 3

# Eight dev speakers give a noisy EER, so it can reject an iteration but not stop training.
schedule:
  metric: eer
  max_iterations: 10
  keep_rate_iterations: 5
  warmup_iterations: 1
  start_halving_below: 100
  stop_below: 0
  rejections_to_survive: 10
  halving_factor: 0.6
  data_fraction_angle: 0

# On dev, the features' statistics alone beat the network, and fusing the two is best.
backend: {lda: 200, scoring: plda, shrinkage: 0.01, snorm: 50, statistics_weight: 0.7}
