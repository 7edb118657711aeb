"""Linear probes on stored states, and their controls."""
