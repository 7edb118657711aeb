"""What a factor of the user's own does to counting: each condition against its reference."""
