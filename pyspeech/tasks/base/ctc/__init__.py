"""Training with CTC, which the tasks `asr` and `events` share."""
