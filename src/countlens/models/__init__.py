"""Adapters: the only code that imports transformers or open_clip."""
