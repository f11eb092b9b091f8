"""Session folders: their layout, the rows of their logs, reading and changing them; the library."""
