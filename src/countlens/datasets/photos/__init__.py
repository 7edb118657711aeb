"""Photographs: users' folders and published datasets."""
