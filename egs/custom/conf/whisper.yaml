# Fine-tune a whole Whisper model. It needs `pip install 'pyspeech[pretrained]'`, and no lexicon.
task: whisper

model:
  source: openai/whisper-tiny  # With a GPU, take whisper-small or a larger one.
  language: en
  # lora: {rank: 16}  # saves memory; raise the learning rate to 5e-4, and leave out `frozen`

augment: {frequency_masks: 1, max_mask_bins: 10, time_masks: 2, max_mask_frames: 15}

train:
  optimizer: adamw
  learning_rate: 2e-5
  weight_decay: 0.01
  clip_norm: 1
  batch_size: 8  # utterances
  steps: 40  # in an iteration, however large the corpus is; raise it with a GPU
  max_passes: 2  # so a small corpus takes fewer
  precision: auto
  frozen: [decoder.embed_tokens]  # A small corpus has few of the tokens.
  keep_checkpoints: 1

schedule:
  metric: wer
  start_halving_below: 100  # The rate falls with each iteration after the first.
  stop_below: 0
  max_iterations: 4
  keep_rate_iterations: 1
  warmup_iterations: 1
  rejections_to_survive: 2
  halving_factor: 0.5
  halving_factor_step: 0
  batch_growth: 0
  data_fraction_angle: 0
