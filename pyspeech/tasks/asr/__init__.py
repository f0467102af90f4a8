"""End-to-end recognition: CTC, attention, or both on one encoder."""
