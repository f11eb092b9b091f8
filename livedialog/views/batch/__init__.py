"""What people and CI servers are shown of a batch."""
