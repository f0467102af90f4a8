"""Published CTC models of the wav2vec2 family, used as they are. Whisper has a task of its own."""
