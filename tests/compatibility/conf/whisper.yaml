# A Whisper model that begins with random weights, and is tuned by LoRA.
task: whisper
model: {source: published, language: fr, padding_states: 8, lora: {rank: 4}}
train: {optimizer: adam, learning_rate: 1e-2, batch_size: 4, steps: 150, clip_norm: 1}
schedule: {metric: loss, max_iterations: 1}
