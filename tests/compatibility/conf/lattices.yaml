# A hybrid that is realigned and trained by MMI, with confidences from its lattices.
features: {num_mel_bins: 12, sample_rate: 8000}
targets:
  subsampling: 2
  states_per_phone: 2
  max_states: 12
  min_state_frames: 10
  flat_start: {rounds: 4, tied_rounds: 1, steps: 40, width: 16}
chunks: {length: 16}
model: {name: tdnn, width: 16, subsampling: 2, contexts: [[-1, 0, 1], [-1, 0, 1]]}
realign_before: [2]
mmi: {from_iteration: 2}
train: {optimizer: muon, learning_rate: 1e-2, batch_size: 8, steps: 60}
schedule: {max_iterations: 2, keep_rate_iterations: 2, batch_growth: 0}
decode: {ngram_order: 1, acoustic_scales: [0.4], word_penalties: [2], lattices: true}
