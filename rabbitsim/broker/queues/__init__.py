"""The three queue types."""
