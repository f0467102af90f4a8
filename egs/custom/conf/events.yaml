# Detects keywords, or sounds that are marked in the transcripts. It is an untuned starting point.
task: events

events:
  classes: [laughter, cough]  # put words of your own transcripts here

features:
  kind: fbank
  num_mel_bins: 40
  sample_rate: null  # that of the training audio, up to 16 kHz
  speeds: [0.9, 1.0, 1.1]

augment: {frequency_masks: 2, max_mask_bins: 8, time_masks: 2, max_mask_frames: 12}

model: {name: convolutional, subsampling: 4, layers: 4, width: 128, kernel: 7}

train:
  optimizer: adamw
  learning_rate: 4e-3
  weight_decay: 0.1
  clip_norm: 5
  batch_size: 5000  # frames
  steps: 600  # in an iteration, however large the corpus is
  max_passes: 6  # so a small corpus takes fewer

schedule: {name: cosine, steps: 7200, warmup_steps: 400, max_iterations: 12}
