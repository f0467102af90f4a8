# The best system: a small convolutional network on tied triphone states, at 20 ms frames.
task: hybrid

features:
  kind: fbank
  num_mel_bins: 40
  speeds: [0.9, 1.0, 1.1]

targets:
  subsampling: 2
  states_per_phone: 2
  max_states: 400

chunks: {length: 64}
augment: {frequency_masks: 2, max_mask_bins: 8, time_masks: 2, max_mask_frames: 12}

model:
  name: convolutional
  subsampling: 2
  layers: 4
  width: 128
  kernel: 9

train:
  optimizer: adamw
  learning_rate: 3e-3
  weight_decay: 0.1
  clip_norm: 5
  batch_size: 16

schedule:
  rule: nerv
  max_iterations: 20
  keep_rate_iterations: 4
  warmup_iterations: 1
  rejections_to_survive: 3
  min_iterations: 14
  batch_growth: 2
  max_batch_size: 48
  data_fraction_angle: 0

decode:
  acoustic_scales: [0.15, 0.25, 0.4, 0.6]
  word_penalties: [-2, -1, 0, 1]
  beam: 20
