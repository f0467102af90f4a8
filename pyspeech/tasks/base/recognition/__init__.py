"""What the hybrid and the end-to-end recogniser share."""
