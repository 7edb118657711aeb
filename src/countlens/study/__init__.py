"""From a config to a plan. Needs only what Snakemake itself installs."""
