# ESPnet's BLSTM with CTC, the peer of egs/an4/conf/blstm.yaml.
encoder: rnn
encoder_conf:
  num_layers: 3
  hidden_size: 128
  output_size: 128
  use_projection: true
  subsample: [2, 2, 1]
  dropout: 0.1
model_conf: {ctc_weight: 1.0}

optim_conf: {lr: 0.002}
best_model_criterion: [[valid, loss, min]]
