# CTC on phones at 30 ms, decoded through the lexicon and the corpus's language model.
task: asr

features:
  kind: fbank
  num_mel_bins: 40
  speeds: [0.9, 1.0, 1.1]

tokens: {kind: phones}
batches: {sorted_iterations: 1}
augment: {frequency_masks: 2, max_mask_bins: 8, time_masks: 2, max_mask_frames: 12}

model: {name: convolutional, subsampling: 3, layers: 5, width: 128, kernel: 9}

train:
  optimizer: adamw
  learning_rate: 4e-3
  weight_decay: 0.1
  clip_norm: 5
  batch_size: 2500  # frames
  passes: 2

schedule:
  metric: loss
  relative: true
  start_halving_below: 0
  stop_below: 0
  max_iterations: 20
  keep_rate_iterations: 8
  warmup_iterations: 1
  rejections_to_survive: 20
  halving_factor: 0.75
  halving_factor_step: 0
  batch_growth: 100
  max_batch_size: 5000
  data_fraction_angle: 0

decode:
  search: graph
  acoustic_scales: [1, 1.5, 2.5]
  word_penalties: [-2, 0, 2]
  blank_priors: [1, 3]
  beam: 24
