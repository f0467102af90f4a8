# CTC on subwords, searched with a graph.
task: asr
features: {num_mel_bins: 12, sample_rate: 8000}
tokens: {kind: subwords, vocabulary_size: 20}
model: {name: tdnn, width: 24, subsampling: 2, contexts: [[-2, 0, 2], [-2, 0, 2], [-3, 0, 3]]}
train: {optimizer: adam, learning_rate: 1e-2, batch_size: 500, steps: 150, clip_norm: 5}
schedule: {name: constant, max_iterations: 1}
decode: {search: graph, ngram_order: 1, acoustic_scales: [1.5]}
