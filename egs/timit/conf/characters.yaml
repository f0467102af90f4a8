# CTC and an attention decoder on the letters of the sentences, with no language model.
task: asr

data: {transcripts: words}

features:
  kind: fbank
  num_mel_bins: 40
  speeds: [0.9, 1.0, 1.1]

tokens: {kind: characters}
input: {deltas: 2}
batches: {sorted_iterations: 1}
augment: {frequency_masks: 2, max_mask_bins: 6, time_masks: 2, max_mask_frames: 10}

model: {name: blstm, subsampling: 2, layers: 4, width: 256, dropout: 0.3}
decoder:
  name: recurrent
  attention: location
  width: 256
  attention_width: 128
  dropout: 0.2
  embedding_dropout: 0.2
  sampling: 0.1
loss: {ctc_weight: 0.5, label_smoothing: 0.1}

train:
  precision: auto
  optimizer: adamw
  learning_rate: 1e-3
  weight_decay: 0.01
  clip_norm: 5
  batch_size: 5000  # frames

schedule:
  name: plateau
  metric: cer
  max_iterations: 40
  start_iteration: 10
  patience: 2
  stop_patience: 10

decode: {search: beam, hypotheses: 10, ctc_weights: [0.3, 0.5, 0.7]}

score: {unit: characters}
