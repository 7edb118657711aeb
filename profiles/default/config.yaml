# Snakemake applies this to every run.

# A killed job is simply run again.
rerun-incomplete: true
# Without software-env: switching conda on or off, or moving the checkout, must not cost days of GPU time.
# Each file records the library versions that made it, and shards that differ in them are refused.
rerun-triggers: [mtime, params, input, code]
# A dataset that was rebuilt with the same bytes doesn't count as newer.
max-checksum-file-size: 200MB
