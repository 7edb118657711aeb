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
  save_head: *gpu
  record_anchors: *gpu
  train_full: *gpu
  generate_repaired: *gpu
  measure_side_effects: *gpu
  sample_photos: *gpu

set-threads:
  infer: &threads 4
  ask_quantifiers: *threads
  save_head: *threads
  record_anchors: *threads
  train_full: *threads
  generate_repaired: *threads
  measure_side_effects: *threads
  sample_photos: *threads
