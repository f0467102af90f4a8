# xvector.yaml with the features of sherpa-onnx, for `pyspeech export --format sherpa-onnx`.
task: speaker

data: {min_dev_speakers: 3}  # an EER needs several held-out speakers

features:
  kind: fbank
  num_mel_bins: 80
  sample_rate: null  # that of the training audio, up to 16 kHz
  speeds: [0.9, 1.0, 1.1]
  snip_edges: false
  high_freq: -400

vad: null  # sherpa-onnx embeds every frame
input: {cmvn: corpus}  # utterance, to recognise speakers across microphones
crops: {shortest: 100, longest: 250}
groups: {speakers: 16, utterances: 2, center: true}

model: {name: xvector, subsampling: 3, contexts: [[-2, -1, 0, 1, 2], [-1, 0, 1]], width: 128, last_width: 256}
pooling: {name: statistics}
input_statistics: 3
embedding_size: 192
loss: {name: arcface, scale: 16, margin: 0.15, warmup_iterations: 2}

train:
  optimizer: adamw
  learning_rate: 3e-3
  weight_decay: 0.1
  clip_norm: 5
  batch_size: 1  # group
  steps: 100  # in an iteration, however large the corpus is
  max_passes: 4  # so a small corpus takes fewer
  average_best: 3

# Few dev speakers give a noisy EER, so it can reject an iteration but not stop training.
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

# With 50 training speakers or more, try {lda: 150, scoring: plda, shrinkage: 0.01, snorm: 50}.
backend: {scoring: cosine}
