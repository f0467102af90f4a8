"""Published models, through Transformers, which is the extra `pyspeech[pretrained]`."""
