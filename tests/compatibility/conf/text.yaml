# The task of egs/g2p, with its networks made small.
task: local.task:G2p
score: {unit: phones}
train: {optimizer: adam, learning_rate: 1e-2, clip_norm: 5, batch_size: 200, steps: 150}
schedule: {name: constant, max_iterations: 1}
