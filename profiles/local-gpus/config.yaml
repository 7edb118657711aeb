# One machine with several GPUs: snakemake --profile profiles/local-gpus --resources gpu=4
# Each model job claims a GPU that no other job holds.
cores: all
resources:
  gpu: 2

# What `infer` gets, every rule gets that runs on a GPU.
set-resources:
  infer:
    gpu: 1
    device: "'claim'"

set-threads:
  infer: 4
