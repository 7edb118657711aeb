"""The repair by a LoRA adapter. What it makes is a model, which is then studied like any other."""
