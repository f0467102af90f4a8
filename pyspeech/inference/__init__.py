"""From audio or archives, through a trained network, to words and their times."""
