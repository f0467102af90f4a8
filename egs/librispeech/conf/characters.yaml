# A Conformer with CTC on characters, decoded through a trigram model of the transcripts.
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

tokens: {kind: characters}
batches: {sorted_iterations: 1}
augment: {frequency_masks: 2, max_mask_bins: 27, time_masks: 5, max_mask_frames: 40}

model:
  name: conformer
  subsampling: 3
  layers: 12
  width: 256
  heads: 4
  inner_width: 1024
  kernel: 31
  dropout: 0.1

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

decode:
  search: graph
  acoustic_scales: [1, 1.5, 2.5]
  word_penalties: [-1, 0, 1]
  beam: 20
