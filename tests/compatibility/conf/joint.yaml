# CTC and attention on words, searched together.
task: asr
features: {num_mel_bins: 12, sample_rate: 8000}
tokens: {kind: words}
model: {name: conformer, channels: 4, layers: 1, width: 16, heads: 2, inner_width: 16, kernel: 5,
  subsampling: 4}
decoder: {name: recurrent, width: 16, attention_width: 8, location_reach: 6}
loss: {ctc_weight: 0.5}
train: {optimizer: adam, learning_rate: 1e-2, batch_size: 500, steps: 120, clip_norm: 5}
schedule: {name: constant, max_iterations: 1}
decode: {search: beam, hypotheses: 3, ctc_weights: [0.5]}
