# A small bidirectional LSTM with CTC, on characters. It needs no lexicon.
task: asr

features:
  kind: fbank
  num_mel_bins: 40

tokens: {kind: characters}
batches: {unit: utterances}
augment: {frequency_masks: 2, max_mask_bins: 6, time_masks: 2, max_mask_frames: 10}

model: {name: blstm, subsampling: 4, layers: 3, width: 128, projection: 88, dropout: 0.1}
loss: {blank_bias: 4.5}

train:
  optimizer: adamw
  learning_rate: 3e-3
  weight_decay: 0.1
  clip_norm: 5
  batch_size: 8  # utterances

schedule:
  name: cosine
  max_iterations: 20
  steps: 2140  # 107 per iteration
  warmup_steps: 150

decode: {search: graph}
