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

# These are the rules that run on a GPU. Each asks for as many as its model has under `gpus` in the catalog.
set-resources:
  infer: &gpu
    slurm_partition: gpu # SITE
    nodes: 1
    # constraint: a100  # SITE: where the partition has cards that are too small or too old
    # gpu: 0  # SITE: where only --gres is accepted, use this line and the next
    # gres: "'gpu:1'"
  ask_quantifiers: *gpu
  intervene: *gpu
  save_head: *gpu
  record_anchors: *gpu
  train_full: *gpu
  generate_repaired: *gpu
  measure_side_effects: *gpu
  sweep_places: *gpu
  train_adapter: *gpu
  train_counter: *gpu
  probe_with_counter: *gpu
  try_gate: *gpu
  answer_other_tasks: *gpu
  sample_photos: *gpu

set-threads:
  read_out: 2
  infer: &cpus 4 # SITE: CPUs for each job with a GPU
  ask_quantifiers: *cpus
  intervene: *cpus
  save_head: *cpus
  record_anchors: *cpus
  train_full: *cpus
  generate_repaired: *cpus
  measure_side_effects: *cpus
  sweep_places: *cpus
  train_adapter: *cpus
  train_counter: *cpus
  probe_with_counter: *cpus
  try_gate: *cpus
  answer_other_tasks: *cpus
  sample_photos: *cpus
