# A small Conformer with CTC and a Transformer decoder, on characters. It needs no lexicon.
task: asr

features:
  kind: fbank
  num_mel_bins: 40

tokens: {kind: characters}
batches: {unit: utterances}

model: {name: conformer, subsampling: 4, layers: 3, width: 96, inner_width: 256, dropout: 0.1}
decoder: {name: transformer, layers: 2, width: 96, inner_width: 256, dropout: 0.1}
loss: {ctc_weight: 0.5, label_smoothing: 0.1, blank_bias: 4.5}

train:
  optimizer: adamw
  learning_rate: 3e-3
  weight_decay: 0.1
  clip_norm: 5
  batch_size: 8  # utterances
  expensive_metrics_from: 10

schedule:
  name: cosine
  max_iterations: 10
  steps: 1070  # 107 per iteration
  warmup_steps: 100

decode: {search: beam, hypotheses: 10, ctc_weights: [0.5]}
