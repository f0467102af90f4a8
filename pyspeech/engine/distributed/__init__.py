"""Training in several processes: launching them, their ranks, and asynchronous SGD."""
