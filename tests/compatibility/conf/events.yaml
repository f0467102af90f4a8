# Detects two of the three words.
task: events
events: {classes: [grave, aigu]}
features: {num_mel_bins: 12, sample_rate: 8000}
model: {name: convolutional, channels: 4, layers: 1, width: 16, kernel: 5, subsampling: 4}
train: {optimizer: adam, learning_rate: 1e-2, batch_size: 500, steps: 120, clip_norm: 5}
schedule: {name: constant, max_iterations: 1}
