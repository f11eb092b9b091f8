"""Audio files and pipes, read and written as streams."""
