# CTC and an attention decoder on one encoder, decoded jointly. AN4's 100 words are the tokens.
task: asr

features:
  kind: fbank
  num_mel_bins: 40
  speeds: [0.9, 1.0, 1.1]

tokens: {kind: words}
batches: {sorted_iterations: 1}
augment: {frequency_masks: 2, max_mask_bins: 8, time_masks: 2, max_mask_frames: 12}

model: {name: convolutional, subsampling: 4, layers: 4, width: 128, kernel: 9}
decoder: {name: recurrent, attention: location, width: 128, dropout: 0.1, embedding_dropout: 0.3}
loss: {ctc_weight: 0.4, label_smoothing: 0.1}

train:
  optimizer: adamw
  learning_rate: 3e-3
  weight_decay: 0.1
  clip_norm: 5
  batch_size: 3000  # frames
  passes: 2

schedule:
  metric: loss
  relative: true
  start_halving_below: 0
  stop_below: 0
  max_iterations: 16
  keep_rate_iterations: 7
  warmup_iterations: 1
  rejections_to_survive: 20
  halving_factor: 0.7
  halving_factor_step: 0
  batch_growth: 100
  max_batch_size: 5000
  data_fraction_angle: 0

decode: {search: beam, hypotheses: 10, ctc_weights: [0.3, 0.5, 0.7], token_bonuses: [0, 1]}
