"""Times every command and the Python API, beside the peers."""
