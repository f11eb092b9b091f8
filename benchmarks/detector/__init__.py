"""The detector's accuracy, findings and speed, beside its peers'."""
