# Snakemake applies this to every run.

# A killed job is simply run again.
rerun-incomplete: true
