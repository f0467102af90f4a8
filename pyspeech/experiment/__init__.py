"""An experiment: its folders, its settings, its trained model, and what it asks of a task."""
