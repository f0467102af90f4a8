"""What a run has to show: its page, its state, and how it compares with others."""
