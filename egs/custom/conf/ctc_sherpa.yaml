# ctc.yaml with the features and the search of sherpa-onnx, for `pyspeech export --format sherpa-onnx`.
task: asr

features:
  kind: fbank
  num_mel_bins: 40
  sample_rate: null  # that of the training audio, up to 16 kHz
  speeds: [0.9, 1.0, 1.1]
  snip_edges: false
  high_freq: -400
  mel_floor: 128

tokens: {kind: characters}
augment:
  frequency_masks: 2
  max_mask_bins: 8
  time_masks: 6
  max_mask_frames: 15
  max_mask_share: 0.075  # so that single words are not masked away

model: {name: convolutional, subsampling: 3, layers: 6, width: 160, kernel: 7}

train:
  optimizer: adamw
  learning_rate: 4e-3
  weight_decay: 0.1
  clip_norm: 5
  batch_size: 5000  # frames
  steps: 400  # in an iteration, however large the corpus is
  max_passes: 6  # so a small corpus takes fewer

schedule:
  metric: loss
  relative: true
  start_halving_below: 0
  stop_below: 0
  max_iterations: 18
  keep_rate_iterations: 8
  warmup_iterations: 1
  rejections_to_survive: 18
  halving_factor: 0.7
  halving_factor_step: 0
  batch_growth: 100
  max_batch_size: 8000
  data_fraction_angle: 0

decode: {search: greedy, blank_priors: [1, 1.5]}
