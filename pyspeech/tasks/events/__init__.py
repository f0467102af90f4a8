"""Event detection: CTC over the classes of event, and one label for all else."""
