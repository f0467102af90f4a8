# A shallow x-vector with an ArcFace head. Deeper ones do worse on 66 speakers.
task: speaker

# No VAD, and no mean removed: each of AN4's speakers keeps one microphone and one room.
features:
  kind: fbank
  num_mel_bins: 64
  speeds: [0.9, 1.0, 1.1]

crops: {shortest: 150, longest: 250}
groups: {speakers: 32, utterances: 1, center: true}

model: {name: xvector, subsampling: 4, contexts: [[-1, 0, 1, 2]], width: 96, last_width: 96}
pooling: {name: statistics}
input_statistics: 6
embedding_size: 320
loss: {name: arcface, scale: 10, margin: 0.1, warmup_iterations: 2}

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
  max_iterations: 11
  keep_rate_iterations: 6
  warmup_iterations: 1
  start_halving_below: 100
  stop_below: 0
  rejections_to_survive: 11
  halving_factor: 0.6
  data_fraction_angle: 0

# On dev, the features' statistics alone beat the network, and fusing the two is best.
backend: {lda: 200, scoring: plda, shrinkage: 0.01, snorm: 50, statistics_weight: 0.7}
