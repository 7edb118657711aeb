# snakemake --profile profiles/slurm --configfile config/paper.yaml -d runs/paper
# A site changes the lines marked SITE, and nothing outside this file. See docs/clusters.md.
executor: slurm
jobs: 50
cores: 400
local-cores: 2
latency-wait: 60
# Memory and time grow with each attempt.
retries: 2
keep-going: true
slurm-requeue: true # SITE: remove it if sbatch refuses --requeue

default-resources:
  slurm_partition: cpu # SITE
  # slurm_account: my-project  # SITE
  mem_mb: 8000 * attempt
  runtime: 30 * attempt

# What `infer` gets, every rule gets that runs on a GPU.
set-resources:
  infer:
    slurm_partition: gpu # SITE
    gpu: 1 # SITE: where only --gres is accepted, replace this line with  gres: "'gpu:1'"
    nodes: 1
    # constraint: a100  # SITE: where the partition has cards that are too small or too old

set-threads:
  read_photos: 1
  read_out: 2
  infer: 4 # SITE: CPUs for each GPU
