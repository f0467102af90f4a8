# A hybrid with tied states, under newbob. A second run of it is stopped halfway.
features: {num_mel_bins: 12, speeds: [0.9, 1.0]}
targets:
  subsampling: 2
  states_per_phone: 2
  max_states: 12
  min_state_frames: 10
  flat_start: {rounds: 4, tied_rounds: 1, steps: 40, width: 16}
chunks: {length: 16}
augment: {frequency_masks: 1, max_mask_bins: 2}
model: {name: feedforward, subsampling: 2, layers: 2, width: 16, dropout: 0.1}
train: {optimizer: adam, learning_rate: 3e-3, batch_size: 4, steps: 150, checkpoint_steps: 20}
schedule: {max_iterations: 3, keep_rate_iterations: 3, batch_growth: 0}
decode: {ngram_order: 1, acoustic_scales: [0.4], word_penalties: [1, 2]}
