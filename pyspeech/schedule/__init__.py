"""Learning-rate schedules, and the history of a run."""
