"""How well the models count."""
