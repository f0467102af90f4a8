"""Speech synthesis: from text to mel frames by Tacotron 2 or Transformer TTS, then to sound."""
