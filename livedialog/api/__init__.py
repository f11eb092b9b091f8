"""The Python API: `analyze` for recordings, `Monitor` for streams, `listen` for microphones."""
