# Tacotron 2 on characters.
task: tts
features: {num_mel_bins: 12, sample_rate: 8000}
model: {frames_per_step: 8, channels: 8, token_convolutions: 1, postnet_layers: 2, width: 16,
  encoder_width: 8, attention_width: 8, location_reach: 1, prenet_width: 8}
train: {optimizer: adam, learning_rate: 1e-2, clip_norm: 1, batch_size: 500, steps: 60}
schedule: {name: constant, max_iterations: 1}
decode: {griffin_lim_iterations: 2, max_frames_per_token: 8}
