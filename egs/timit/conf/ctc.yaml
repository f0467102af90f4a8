# A BLSTM with CTC on the 48 phones at 20 ms, with no language model.
task: asr

features:
  kind: fbank
  num_mel_bins: 40
  speeds: [0.9, 1.0, 1.1]

tokens: {kind: phones}
input: {deltas: 2}
batches: {sorted_iterations: 1}
augment: {frequency_masks: 2, max_mask_bins: 6, time_masks: 2, max_mask_frames: 10}

model: {name: blstm, subsampling: 2, layers: 5, width: 256, dropout: 0.3}

train:
  precision: auto
  optimizer: adamw
  learning_rate: 1e-3
  weight_decay: 0.01
  clip_norm: 5
  batch_size: 5000  # frames

schedule:
  name: plateau
  metric: per
  max_iterations: 40
  start_iteration: 10
  patience: 2
  stop_patience: 10

decode: {search: prefix_beam, hypotheses: 10, blank_priors: [1, 2]}

score: {map: conf/phones-39.map, unit: phones}
