"""Live input: devices, and their audio as it arrives."""
