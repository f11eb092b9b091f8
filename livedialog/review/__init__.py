"""What is worked out from stored sessions for a reader: of one session, and progress over many."""
