# A BLSTM and an attention decoder, in batches of 1,000 letters and phones.
task: local.task:G2p
score: {unit: phones}
train: {optimizer: adam, learning_rate: 3e-3, clip_norm: 5, batch_size: 1000, steps: 500}
schedule: {rule: kaldi, max_iterations: 12, start_halving_below: 0.05}
