# A pretrained encoder, fine-tuned from audio under CTC on characters. It needs
# pip install 'pyspeech[pretrained]'. These settings are a starting point, and have not been tuned.
task: asr

tokens: {kind: characters}
augment: {time_masks: 6, max_mask_frames: 15, max_mask_share: 0.075}

model:
  name: pretrained
  source: openai/whisper-tiny  # or one of the wav2vec2 family, such as facebook/wav2vec2-xls-r-300m
  frozen_iterations: 1  # The CTC layer learns first, so that its errors do not spoil the encoder.
  dropout: 0.05

train:
  optimizer: adamw
  learning_rate: 2e-3
  rate_factors: {encoder: 0.05}
  weight_decay: 0.01
  clip_norm: 5
  batch_size: 4000  # frames of 10 ms
  steps: 150  # so that an iteration's length does not depend on the corpus size

schedule:
  metric: loss
  relative: true
  start_halving_below: 0
  stop_below: 0
  max_iterations: 10
  keep_rate_iterations: 4
  warmup_iterations: 1
  rejections_to_survive: 10
  halving_factor: 0.6
  halving_factor_step: 0
  batch_growth: 0
  data_fraction_angle: 0

decode: {search: prefix_beam}
