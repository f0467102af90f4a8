# An x-vector, scored with PLDA.
task: speaker
features: {num_mel_bins: 12, sample_rate: 8000}
crops: {shortest: 40, longest: 60}
model: {width: 12, last_width: 12}
embedding_size: 4
backend: {scoring: plda, lda: 3, snorm: 3}
train: {optimizer: adam, learning_rate: 1e-2, batch_size: 8, steps: 60}
schedule: {name: constant, max_iterations: 1}
