"""Numbers and sentences, read from a trace."""
