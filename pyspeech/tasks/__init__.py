"""A package for each task, and `base` for the parts that tasks share."""
