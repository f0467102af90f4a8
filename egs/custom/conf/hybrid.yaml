# A hybrid for a few hours of speech. It needs a lexicon.
# That is lexicon.txt in the corpus, or --set targets.lexicon=FILE. The language model is the
# corpus's lm.arpa, or --set decode.language_model=FILE, or else a trigram of the transcripts.
task: hybrid

features:
  kind: fbank
  num_mel_bins: 40
  sample_rate: null  # that of the training audio, up to 16 kHz
  speeds: [0.9, 1.0, 1.1]

targets:
  strip_stress: true
  subsampling: 2
  states_per_phone: 2
  max_states: 500
  min_state_frames: 60
  flat_start: {rounds: 16, tied_rounds: 2, steps: 300}

chunks: {length: 64}
augment: {frequency_masks: 2, max_mask_bins: 8, time_masks: 2, max_mask_frames: 10}

model: {name: convolutional, subsampling: 2, layers: 4, width: 160, kernel: 7}

train:
  optimizer: adamw
  learning_rate: 3e-3
  weight_decay: 0.1
  clip_norm: 5
  batch_size: 16
  steps: 400  # so that an iteration's length does not depend on the corpus size

schedule:
  max_iterations: 18
  keep_rate_iterations: 5
  warmup_iterations: 1
  rejections_to_survive: 4
  min_iterations: 14
  batch_growth: 1
  max_batch_size: 32
  data_fraction_angle: 0

decode:
  acoustic_scales: [0.2, 0.3, 0.45]
  word_penalties: [0, 1.5]
  beam: 13
  max_active: 2000
