# Laughter and fillers, by CTC on a BLSTM at 40 ms. It is untuned: the corpus has not been run.
task: events

events:
  classes: [laughter, filler]
  average: mean  # so that each class counts alike

features:
  kind: fbank
  num_mel_bins: 40
  speeds: [0.9, 1.0, 1.1]

# No time masks: one could hide a whole filler but leave its label.
augment: {frequency_masks: 2, max_mask_bins: 8}

model: {name: blstm, subsampling: 4, layers: 3, width: 128, dropout: 0.1}

train:
  optimizer: adamw
  learning_rate: 1e-3
  weight_decay: 0.1
  clip_norm: 5
  batch_size: 9000  # frames: about eight clips
  steps: 600

schedule: {name: cosine, steps: 12000, warmup_steps: 500, max_iterations: 20}
