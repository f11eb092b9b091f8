"""One run over one conversation: from its input to its sinks, and later its corrections."""
