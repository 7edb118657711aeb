"""Which states the answer depends on: patching, steering, and what became of the count in wrong answers."""
