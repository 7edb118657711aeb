"""Errors, stamped files and the job launcher."""

__version__ = "0.1.0"
