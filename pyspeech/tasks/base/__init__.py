"""What several tasks share, and the base of a user's task on text."""
