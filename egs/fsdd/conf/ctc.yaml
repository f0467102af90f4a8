# CTC on phones at 20 ms, decoded through the lexicon.
task: asr

features:
  kind: fbank
  num_mel_bins: 24
  sample_rate: 8000
  speeds: [0.9, 1.0, 1.1]

# With statistics of the whole corpus, a file on its own is treated as the training data were.
input: {cmvn: corpus}

tokens: {kind: phones}
augment: {frequency_masks: 2, max_mask_bins: 4, time_masks: 1, max_mask_frames: 6}

model: {name: convolutional, subsampling: 2, layers: 4, width: 96, kernel: 9}

train:
  optimizer: adamw
  learning_rate: 4e-3
  weight_decay: 0.1
  clip_norm: 5
  batch_size: 1500  # frames

schedule:
  metric: loss
  relative: true
  start_halving_below: 0
  stop_below: 0
  max_iterations: 16
  keep_rate_iterations: 6
  warmup_iterations: 1
  rejections_to_survive: 16
  halving_factor: 0.7
  halving_factor_step: 0
  batch_growth: 100
  max_batch_size: 3000
  data_fraction_angle: 0

decode: {search: graph, acoustic_scales: [1], beam: 24}
