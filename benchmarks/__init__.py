"""`make bench`: each stage beside the paper's procedure, in one run."""
