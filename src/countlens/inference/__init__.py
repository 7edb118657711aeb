"""Questions in, answers and states out."""
