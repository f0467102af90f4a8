# A Conformer with CTC and a Transformer decoder on subwords, with no language model.
task: asr

data:
  train: [train-clean-100]
  dev: [dev-clean, dev-other]
  test: [test-clean, test-other]
more_dev_sets: [dev_other]
more_test_sets: [test_other]

features:
  kind: fbank
  num_mel_bins: 80
  speeds: [0.9, 1.0, 1.1]

tokens: {kind: subwords, vocabulary_size: 1000}
batches: {sorted_iterations: 1}
augment: {frequency_masks: 2, max_mask_bins: 27, time_masks: 5, max_mask_frames: 40}

model:
  name: conformer
  subsampling: 4
  layers: 12
  width: 256
  heads: 4
  inner_width: 1024
  kernel: 31
  dropout: 0.1
decoder: {name: transformer, layers: 6, width: 256, heads: 4, inner_width: 2048, dropout: 0.1}
loss: {ctc_weight: 0.3, label_smoothing: 0.1}

train:
  precision: auto
  optimizer: adamw
  learning_rate: 4  # scales the Noam curve, which then peaks at 0.002
  weight_decay: 0.01
  clip_norm: 5
  batch_size: 40000  # frames
  max_frames: 20000  # per forward pass: lower it if memory runs out
  average_best: 5

schedule: {name: noam, width: 256, warmup_steps: 15000, max_iterations: 30}

decode: {search: beam, hypotheses: 10, ctc_weights: [0.3, 0.5]}
