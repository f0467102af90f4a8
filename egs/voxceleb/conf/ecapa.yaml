# ECAPA-TDNN with 512 channels and an ArcFace head, with cosine scoring and adaptive S-norm.
task: speaker

features: {kind: fbank, num_mel_bins: 80, speeds: [0.9, 1.0, 1.1], compression: 1}
input: {cmvn: utterance}
crops: {shortest: 200, longest: 300}
augment: {frequency_masks: 1, max_mask_bins: 10, time_masks: 1, max_mask_frames: 5}

model: {name: ecapa}
pooling: {name: attentive_statistics}
embedding_size: 192
loss: {name: arcface, scale: 32, margin: 0.2, warmup_iterations: 4}

train:
  precision: auto
  optimizer: adamw
  learning_rate: 1e-3
  weight_decay: 0.1
  clip_norm: 5
  batch_size: 128  # crops
  max_frames: 40000  # per forward pass: lower it if memory runs out
  steps: 4000
  average_best: 3

schedule: {name: cosine, steps: 120000, warmup_steps: 4000, max_iterations: 30}

backend: {snorm: 300}
