"""From the labels of an object detector's training set to questions with true counts."""
