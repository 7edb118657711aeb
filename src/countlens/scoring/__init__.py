"""From raw answers to numbers: parsing, metrics, intervals and tables."""
