# CTC on whole words at 30 ms, decoded with an n-gram model of the transcripts.
task: asr

features:
  kind: fbank
  num_mel_bins: 24
  sample_rate: 8000
  speeds: [0.9, 1.0, 1.1]

# With global CMVN, a single file is normalised just as the training data were.
input: {cmvn: corpus}

tokens: {kind: words}
augment: {frequency_masks: 2, max_mask_bins: 4, time_masks: 1, max_mask_frames: 6}

model: {name: convolutional, subsampling: 3, layers: 4, width: 128, kernel: 9, dropout: 0.1}

train:
  optimizer: adamw
  learning_rate: 3e-3
  weight_decay: 0.1
  clip_norm: 5
  batch_size: 1500  # frames

schedule:
  metric: loss
  relative: true
  start_halving_below: 0
  stop_below: 0
  max_iterations: 26
  keep_rate_iterations: 14
  warmup_iterations: 1
  rejections_to_survive: 26
  halving_factor: 0.75
  halving_factor_step: 0
  batch_growth: 50
  max_batch_size: 3000
  data_fraction_angle: 0

decode: {search: graph, acoustic_scales: [0.5], beam: 24}
