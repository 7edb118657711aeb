"""Retraining the output head from stored states."""
