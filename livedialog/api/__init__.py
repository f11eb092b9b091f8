"""The Python API: `analyze` for a recording, and `Monitor` for audio as it arrives."""
