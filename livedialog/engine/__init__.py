"""Activity in, updates out: measures, running models and alerts. It does no I/O."""
