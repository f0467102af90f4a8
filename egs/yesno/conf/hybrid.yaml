# A tiny hybrid, with one phone for each word. It trains on under three minutes of speech.
task: hybrid

features: {kind: fbank, num_mel_bins: 23, sample_rate: 8000}

targets:
  subsampling: 2
  states_per_phone: 3
  max_states: 20
  flat_start: {rounds: 6, tied_rounds: 1, steps: 60, width: 64}

chunks: {length: 48}
model: {name: convolutional, subsampling: 2, channels: 8, layers: 2, width: 32, kernel: 7}

train: {optimizer: adamw, learning_rate: 5e-3, clip_norm: 5, batch_size: 8}

schedule:
  max_iterations: 8
  keep_rate_iterations: 4
  rejections_to_survive: 2
  batch_growth: 0
  data_fraction_angle: 0

# Every training utterance begins with NO and no test utterance does, so the model is of 1-grams.
decode: {ngram_order: 1, acoustic_scales: [0.1, 0.2, 0.4], word_penalties: [0, 2]}
