"""The dataset file, and the readers and downloaders that fill it with photographs."""
