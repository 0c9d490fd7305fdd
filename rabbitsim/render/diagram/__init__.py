"""The routing graph as a picture."""
