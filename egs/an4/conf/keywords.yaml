# Detects three commands and nine digits among all other words, by CTC at 40 ms.
task: events

events:
  classes: [ENTER, ERASE, RUBOUT, ONE, TWO, THREE, FOUR, FIVE, SIX, SEVEN, EIGHT, NINE]

features:
  kind: fbank
  num_mel_bins: 40
  speeds: [0.9, 1.0, 1.1]

batches: {sorted_iterations: 1}
augment: {frequency_masks: 2, max_mask_bins: 8, time_masks: 2, max_mask_frames: 12}

model: {name: convolutional, subsampling: 4, layers: 4, width: 128, kernel: 7}

train:
  optimizer: adamw
  learning_rate: 4e-3
  weight_decay: 0.1
  clip_norm: 5
  batch_size: 2500  # frames
  steps: 600

# The F-measure of 98 utterances moves in steps, so it picks the model but not the learning rate.
schedule: {name: cosine, steps: 7200, warmup_steps: 400, max_iterations: 12}
