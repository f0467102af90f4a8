# Tacotron 2 on characters, at the sizes of Shen et al. (2018), but with a reduction factor of 2.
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
  name: tacotron2
  frames_per_step: 2
  channels: 512
  prenet_width: 256
  encoder_width: 256
  width: 1024
  attention_width: 128

train:
  precision: auto
  optimizer: adam
  learning_rate: 1e-3
  weight_decay: 1e-6
  clip_norm: 1
  batch_size: 24000  # frames
  max_frames: 24000  # per forward pass: lower it if memory runs out
  expensive_metrics_from: 20

schedule: {name: plateau, patience: 5, start_iteration: 50, max_iterations: 200}
