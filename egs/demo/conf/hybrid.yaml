# A small hybrid for synthetic digit strings.
task: hybrid

data: {train_voices: 60, held_out_voices: 12, utterances_per_voice: 8}

# eSpeak's pauses are digital silence. Dither keeps their logarithm near that of quiet speech.
features: {kind: fbank, num_mel_bins: 40, sample_rate: 22050, high_freq: 7600, dither: 1.0}

targets:
  subsampling: 2
  states_per_phone: 2
  max_states: 80
  flat_start: {rounds: 6, tied_rounds: 1, steps: 120, width: 128}

chunks: {length: 48}
augment: {frequency_masks: 2, max_mask_bins: 6}
model: {name: convolutional, subsampling: 2, channels: 16, layers: 3, width: 64, kernel: 7}

train: {optimizer: adamw, learning_rate: 5e-3, weight_decay: 0.05, clip_norm: 5, batch_size: 8}

schedule:
  max_iterations: 10
  keep_rate_iterations: 2
  warmup_iterations: 1
  rejections_to_survive: 2
  batch_growth: 2
  max_batch_size: 32
  data_fraction_angle: 5

decode: {ngram_order: 1, acoustic_scales: [0.05, 0.1, 0.2], word_penalties: [0, 2, 4]}
