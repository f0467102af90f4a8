"""Speaker recognition: embeddings, verification and identification."""
