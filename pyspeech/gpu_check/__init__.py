"""`pyspeech check-gpus`: real tasks on random data, to check the GPUs of a machine."""
