"""N-gram language models, and pronunciations for words that a lexicon lacks."""
