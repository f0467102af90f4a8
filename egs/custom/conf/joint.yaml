# CTC and an attention decoder on characters, for a few hours of speech, decoded jointly.
task: asr

features:
  kind: fbank
  num_mel_bins: 40
  sample_rate: null  # that of the training audio, up to 16 kHz
  speeds: [0.9, 1.0, 1.1]

tokens: {kind: characters}
augment:
  frequency_masks: 2
  max_mask_bins: 8
  time_masks: 6
  max_mask_frames: 15
  max_mask_share: 0.075  # so that single words are not masked away

model: {name: convolutional, subsampling: 3, layers: 6, width: 160, kernel: 7}
decoder: {name: transformer, layers: 1, width: 128, inner_width: 256, dropout: 0.1}
loss: {ctc_weight: 0.6, label_smoothing: 0.1}

train:
  optimizer: adamw
  learning_rate: 3e-3
  weight_decay: 0.1
  clip_norm: 5
  batch_size: 5000  # frames
  expensive_metrics_from: 99  # greedy search by the decoder is slow on long utterances
  steps: 350  # in an iteration, however large the corpus is
  max_passes: 5  # so a small corpus takes fewer

schedule:
  metric: loss
  relative: true
  start_halving_below: 0.02
  stop_below: 0
  max_iterations: 14
  keep_rate_iterations: 7
  warmup_iterations: 1
  rejections_to_survive: 14
  halving_factor: 0.6
  halving_factor_step: 0
  batch_growth: 50
  max_batch_size: 8000
  data_fraction_angle: 0

decode: {search: beam, hypotheses: 4, ctc_weights: [0.8], token_bonuses: [0.3]}
