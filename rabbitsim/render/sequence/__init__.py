"""One message's life as a sequence diagram."""
