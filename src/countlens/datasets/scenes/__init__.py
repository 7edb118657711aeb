"""Synthetic scenes: layouts, sprites and the settings made of them."""
