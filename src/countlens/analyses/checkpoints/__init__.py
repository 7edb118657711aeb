"""How counting changes over the checkpoints of a training run."""
