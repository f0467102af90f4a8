# Whisper tiny, fine-tuned whole. It needs `pip install 'pyspeech[pretrained]'`.
task: whisper

features: {speeds: [0.9, 1.0, 1.1]}

model: {source: openai/whisper-tiny, language: en}

augment: {frequency_masks: 2, max_mask_bins: 12, time_masks: 2, max_mask_frames: 10}

train:
  optimizer: adamw
  learning_rate: 8e-5
  weight_decay: 0.01
  clip_norm: 1
  batch_size: 8  # utterances
  steps: 110  # about a third of the utterances at the three speeds
  precision: auto
  frozen: [decoder.embed_tokens]
  keep_checkpoints: 1

schedule:
  metric: wer
  start_halving_below: 100  # The rate falls with each iteration after the opening ones.
  stop_below: 0
  max_iterations: 8
  keep_rate_iterations: 2
  warmup_iterations: 1
  rejections_to_survive: 8
  halving_factor: 0.5
  halving_factor_step: 0
  batch_growth: 0
  data_fraction_angle: 0
