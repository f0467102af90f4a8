# A hybrid on the hidden states of Whisper's encoder. It needs pip install 'pyspeech[pretrained]',
# and finds its lexicon and language model as hybrid.yaml does. With a GPU, take a larger model:
# --set features.source=openai/whisper-small.
task: hybrid

features:
  kind: pretrained  # a frame every 20 ms
  source: openai/whisper-base

input: {cmvn: corpus}  # so that a single file is treated as a speaker's whole set is

targets:
  strip_stress: true
  guess_pronunciations: true
  states_per_phone: 2
  max_states: 500
  min_state_frames: 60
  flat_start: {rounds: 8, tied_rounds: 2, steps: 300, max_frames: 200000}

chunks: {length: 96, buffer: 60000}

# A frequency mask covers neighbouring dimensions of the states.
augment: {frequency_masks: 4, max_mask_bins: 40, time_masks: 2, max_mask_frames: 5}

# The states hold their context already, so the network is small.
model:
  name: tdnn
  width: 256
  contexts: [[0], [-1, 0, 1], [-1, 0, 1], [-3, 0, 3]]
  dropout: 0.15

# Newbob would reject the first iteration after either, so both come within keep_rate_iterations.
realign_before: [4]
mmi: {from_iteration: 4, cross_entropy_weight: 0.2, boost: 0.1}

train:
  optimizer: muon
  learning_rate: 3e-3
  weight_decay: 0.1
  clip_norm: 5
  batch_size: 24
  steps: 140  # so that an iteration's length does not depend on the corpus size
  expensive_metrics_from: 4

schedule:
  metric: loss  # cross-entropy; newbob on the MMI loss rejects good models
  max_iterations: 12
  keep_rate_iterations: 6
  warmup_iterations: 1
  start_halving_below: 100  # so the rate falls at every later iteration
  halving_factor: 0.6
  halving_factor_step: 0
  stop_below: 0.001
  min_iterations: 11
  rejections_to_survive: 4
  batch_growth: 0
  data_fraction_angle: 0

decode:
  acoustic_scales: [0.15, 0.2, 0.25, 0.3]
  word_penalties: [1, 2, 3]
  lattices: true
  extend_arpa: true
