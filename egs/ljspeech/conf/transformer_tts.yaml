# Transformer TTS on characters, with six blocks on each side as in Li et al. (2019).
task: tts

features:
  kind: fbank
  sample_rate: 22050
  num_mel_bins: 80
  high_freq: 8000
  frame_length: 46.44  # 1,024 samples
  frame_shift: 11.61  # 256 samples
  window_type: hanning
  dither: 1  # Digital silence would lie far below every other frame.

tokens: {kind: characters}

model:
  name: transformer
  frames_per_step: 2
  channels: 512
  prenet_width: 256
  encoder_layers: 6
  layers: 6
  width: 512
  heads: 8
  inner_width: 1024

loss: {guide_weight: 4}

train:
  precision: auto
  optimizer: adam
  learning_rate: 1  # scales the Noam curve, which then peaks at 0.0007
  clip_norm: 1
  batch_size: 40000  # frames
  max_frames: 20000  # per forward pass: lower it if memory runs out
  expensive_metrics_from: 20
  average_best: 5

schedule: {name: noam, width: 512, warmup_steps: 4000, max_iterations: 300}
