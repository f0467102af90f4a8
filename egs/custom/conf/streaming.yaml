# hybrid.yaml for a stream: running normalisation, and a network that looks only a little ahead.
# It is untuned.
task: hybrid

features:
  kind: fbank
  num_mel_bins: 40
  sample_rate: null  # that of the training audio, up to 16 kHz
  speeds: [0.8, 0.9, 1.0, 1.1, 1.2]

targets:
  strip_stress: true
  guess_pronunciations: true
  subsampling: 2
  states_per_phone: 2
  max_states: 500
  min_state_frames: 60
  flat_start: {rounds: 10, tied_rounds: 2, steps: 300, max_passes: 2}

input: {cmvn: running}
chunks: {length: 96, buffer: 400000}

# A few hours hold few voices, and MMI soon learns them by heart.
augment:
  max_warp_bins: 1.5
  colouring: 0.2
  frequency_masks: 2
  max_mask_bins: 10
  time_masks: 6
  max_mask_frames: 16

model:
  name: convolutional
  subsampling: 4  # two labels for each of the encoder's frames
  channels: 24
  second_channels: 32
  look_ahead: 5
  layers: 5
  width: 192
  kernel: 7
  dropout: 0.1

# Newbob would reject the first iteration after either, so both come within keep_rate_iterations.
realign_before: [8]
mmi: {from_iteration: 8, cross_entropy_weight: 0.2, boost: 0.1}

train:
  optimizer: muon
  learning_rate: 4e-3
  weight_decay: 0.1
  clip_norm: 5
  precision: auto
  batch_size: 32
  steps: 400  # in an iteration, however large the corpus is
  max_passes: 4  # so a small corpus takes fewer
  expensive_metrics_from: 8

schedule:
  metric: loss  # cross-entropy; newbob on the MMI loss rejects good models
  max_iterations: 20
  keep_rate_iterations: 11
  warmup_iterations: 1
  start_halving_below: 100  # so the rate falls at every later iteration
  halving_factor: 0.7
  halving_factor_step: 0
  stop_below: 0.001
  min_iterations: 17
  rejections_to_survive: 4
  batch_growth: 0
  data_fraction_angle: 0

decode:
  acoustic_scales: [0.25, 0.3, 0.35]
  word_penalties: [0, 1, 2]
  lattices: true
  extend_arpa: true
