"""The repair by a counter."""
