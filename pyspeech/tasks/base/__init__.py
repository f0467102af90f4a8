"""What the networks and targets of several tasks share."""
