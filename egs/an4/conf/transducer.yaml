# A streaming transducer. AN4's 100 words are the tokens.
task: asr

features:
  kind: fbank
  num_mel_bins: 40
  speeds: [0.9, 1.0, 1.1]

input: {cmvn: running}
tokens: {kind: words}
batches: {sorted_iterations: 1}

augment:
  max_warp_bins: 1.5
  colouring: 0.15
  frequency_masks: 2
  max_mask_bins: 8
  time_masks: 2
  max_mask_frames: 12

model:
  name: convolutional
  subsampling: 4
  look_ahead: 5
  layers: 5
  width: 128
  kernel: 9
  dropout: 0.1

transducer: {context: 2, width: 96, dropout: 0.2}
loss: {ctc_weight: 0.4, blank_bias: 4}

train:
  optimizer: muon
  learning_rate: 4e-3
  weight_decay: 0.1
  clip_norm: 5
  batch_size: 3000  # frames
  passes: 2

schedule:
  metric: loss
  relative: true
  max_iterations: 16
  keep_rate_iterations: 8
  warmup_iterations: 1
  start_halving_below: 100  # so the rate falls at every later iteration
  stop_below: 0
  min_iterations: 15
  rejections_to_survive: 20
  halving_factor: 0.7
  halving_factor_step: 0
  batch_growth: 0
  data_fraction_angle: 0

decode: {search: beam, hypotheses: 4, blank_priors: [0.5, 1, 2]}
