"""A package for each task, and for the parts that several tasks share."""
