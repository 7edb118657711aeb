# One machine with several GPUs: snakemake --profile profiles/local-gpus --resources gpu=4
# Each model job claims a GPU that no other job holds.
cores: all
resources:
  gpu: 2

set-resources:
  infer: &gpu
    gpu: 1
    device: "'claim'"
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
  infer: &cpus 4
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
