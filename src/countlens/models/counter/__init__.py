"""A counter: a small head on a model's frozen vision patches that finds each object, and the gate in front of it."""
