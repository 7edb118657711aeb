"""Errors, stamped files and the job launcher."""

__version__ = "0.2.0"
