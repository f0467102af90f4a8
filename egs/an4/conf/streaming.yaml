# hybrid.yaml for a stream: running normalisation, and a network that looks 205 ms ahead.
task: hybrid

features:
  kind: fbank
  num_mel_bins: 40
  speeds: [0.9, 1.0, 1.1]

targets:
  subsampling: 2
  states_per_phone: 2
  max_states: 400
  own_phones: [OH]  # The flat language model cannot tell this digit from the letter O.

input: {cmvn: running}
chunks: {length: 64}

# A stream begins with no statistics of its speaker, so the network must know other voices.
augment:
  max_warp_bins: 1.0
  colouring: 0.15
  frequency_masks: 2
  max_mask_bins: 8
  time_masks: 2
  max_mask_frames: 12

model:
  name: convolutional
  subsampling: 2
  look_ahead: 9
  layers: 5
  width: 128
  kernel: 11
  dropout: 0.05

train:
  optimizer: muon
  learning_rate: 6e-3
  weight_decay: 0.1
  clip_norm: 5
  batch_size: 24

schedule:
  rule: nerv
  max_iterations: 20
  keep_rate_iterations: 7
  warmup_iterations: 1
  start_halving_below: 1
  halving_factor: 0.8
  halving_factor_step: 0.02
  min_iterations: 18
  rejections_to_survive: 5
  batch_growth: 1
  max_batch_size: 48
  data_fraction_angle: 0

decode:
  acoustic_scales: [0.3, 0.45, 0.6]
  word_penalties: [-2, -1, 0]
  beam: 20
