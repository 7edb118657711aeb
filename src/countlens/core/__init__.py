"""Errors, stamped files and the job launcher."""
