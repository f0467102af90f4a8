# A BLSTM on three states per phone, from a flat start, decoded with a phone bigram.
task: hybrid

features:
  kind: fbank
  num_mel_bins: 40
  speeds: [0.9, 1.0, 1.1]

targets: {states_per_phone: 3, silence_states: 3}

input: {deltas: 2}
chunks: {length: 100}
augment: {frequency_masks: 2, max_mask_bins: 6, time_masks: 2, max_mask_frames: 10}

model: {name: blstm, layers: 4, width: 320, dropout: 0.2}

train:
  precision: auto
  optimizer: adamw
  learning_rate: 1e-3
  weight_decay: 0.01
  clip_norm: 5
  batch_size: 32  # chunks

schedule:
  max_iterations: 24
  keep_rate_iterations: 4
  warmup_iterations: 1
  rejections_to_survive: 3
  min_iterations: 14
  batch_growth: 0
  data_fraction_angle: 0

decode:
  ngram_order: 2
  acoustic_scales: [0.2, 0.35, 0.6, 1]
  word_penalties: [-1, 0, 1]
  beam: 20

score: {map: conf/phones-39.map, unit: phones}
