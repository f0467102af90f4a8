# A transducer that streams.
task: asr
features: {num_mel_bins: 12, sample_rate: 8000}
input: {cmvn: running}
tokens: {kind: words}
model: {name: convolutional, subsampling: 4, channels: 4, width: 24, layers: 2, kernel: 7, look_ahead: 2}
transducer: {width: 16}
loss: {ctc_weight: 0.3}
train: {optimizer: adam, learning_rate: 1e-2, batch_size: 500, steps: 250, clip_norm: 5}
schedule: {name: constant, max_iterations: 1}
decode: {search: beam}
