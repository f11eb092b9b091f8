"""Who of two to four people speaks when, from one microphone."""
