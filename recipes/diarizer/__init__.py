"""Fits the diarizer's two small networks: `python -m recipes.diarizer --help`."""
