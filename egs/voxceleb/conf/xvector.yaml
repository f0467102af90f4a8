# The x-vector at its published size, with a softmax head, LDA and PLDA.
task: speaker

features: {kind: mfcc, num_mel_bins: 30, num_ceps: 30, use_energy: true, compression: 1}
vad: {energy_threshold: 5.5}
input: {cmvn: utterance}  # a speaker's recordings come through many channels
crops: {shortest: 200, longest: 400}
augment: {frequency_masks: 1, max_mask_bins: 4, time_masks: 2, max_mask_frames: 20}

model: {name: xvector}
pooling: {name: statistics}
embedding_size: 512
loss: {name: softmax, hidden_width: 512, label_smoothing: 0.1}

train:
  precision: auto
  optimizer: adamw
  learning_rate: 1e-3
  weight_decay: 0.1
  clip_norm: 5
  batch_size: 128  # crops
  max_frames: 60000  # per forward pass: lower it if memory runs out
  steps: 4000

schedule:
  metric: eer
  relative: true
  start_halving_below: 0.01
  stop_below: 0.001
  max_iterations: 30
  keep_rate_iterations: 8
  warmup_iterations: 1
  rejections_to_survive: 6
  batch_growth: 0
  data_fraction_angle: 0

backend: {lda: 200, scoring: plda}
