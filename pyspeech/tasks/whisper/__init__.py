"""Fine-tuning a whole Whisper model, with its own decoder and tokens."""
