"""How well a vision-language model counts, where the count gets lost, and how to repair it."""

__version__ = "0.1.0"
