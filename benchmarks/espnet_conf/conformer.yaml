# ESPnet's joint CTC-attention Conformer, the peer of egs/an4/conf/conformer.yaml.
encoder: conformer
encoder_conf:
  input_layer: conv2d
  output_size: 96
  attention_heads: 4
  linear_units: 256
  num_blocks: 3
  cnn_module_kernel: 15
  rel_pos_type: latest
  dropout_rate: 0.1
decoder: transformer
decoder_conf: {attention_heads: 4, linear_units: 256, num_blocks: 2, dropout_rate: 0.1}
model_conf: {ctc_weight: 0.5, lsm_weight: 0.1}

optim_conf: {lr: 0.003}
scheduler: warmuplr
scheduler_conf: {warmup_steps: 300}
best_model_criterion: [[valid, acc, max]]
