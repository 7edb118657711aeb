"""The vague-quantifier study: its data, its questions and the model of human ratings."""
