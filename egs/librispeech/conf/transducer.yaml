# A streaming transducer on subwords, with no language model.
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

input: {cmvn: running}
tokens: {kind: subwords, vocabulary_size: 500}
batches: {sorted_iterations: 1}
augment: {frequency_masks: 2, max_mask_bins: 27, time_masks: 5, max_mask_frames: 40}

model:
  name: convolutional
  subsampling: 4
  look_ahead: 4
  second_channels: 32
  layers: 16
  width: 512
  kernel: 7
  dropout: 0.1

transducer: {context: 2, width: 320}
loss: {ctc_weight: 0.3, blank_bias: 6}

train:
  precision: auto
  optimizer: adamw
  learning_rate: 4  # scales the Noam curve, which then peaks at 0.0014
  weight_decay: 0.01
  clip_norm: 5
  batch_size: 40000  # frames
  max_frames: 20000  # per forward pass: lower it if memory runs out
  average_best: 5

schedule: {name: noam, width: 512, warmup_steps: 15000, max_iterations: 30}

decode: {search: beam, hypotheses: 4}
