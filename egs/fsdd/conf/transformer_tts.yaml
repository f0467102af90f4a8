# Transformer TTS on phones, in one speaker's voice.
task: tts
speaker: jackson

features: {kind: fbank, num_mel_bins: 40, sample_rate: 8000, frame_length: 32}
tokens: {kind: phones}

model:
  name: transformer
  frames_per_step: 3
  channels: 64
  postnet_layers: 3
  encoder_layers: 1
  layers: 3
  width: 96
  inner_width: 192

train:
  optimizer: adamw
  learning_rate: 2e-3
  weight_decay: 0.05
  clip_norm: 1
  batch_size: 900  # frames
  passes: 4

schedule:
  metric: postnet
  relative: true
  start_halving_below: 0
  stop_below: 0
  max_iterations: 16
  keep_rate_iterations: 8
  warmup_iterations: 1
  rejections_to_survive: 16
  halving_factor: 0.7
  halving_factor_step: 0
  batch_growth: 0
  data_fraction_angle: 0

decode: {max_frames_per_token: 30}
