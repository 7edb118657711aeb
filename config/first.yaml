# What `make run` runs: SmolVLM-500M from drawn scenes to two repairs, sized for a quarter of an hour on two cores.
# It keeps config.yaml's name, so either study can follow the other in one folder, and neither loses its answers.
models: [smolvlm-500m]
datasets: [baseline, training]

stimuli:
  # Each scene has a layout of its own. So 54 scenes are 54 groups, which is enough for clear differences.
  baseline:
    kind: independent
    objects: [magenta circle, green triangle]
    chains: 3
  side-effects:
    counts: [0, 10, 12]
    chains: 1

inference:
  shard_size: 27 # Two cores share the baseline.

probes:
  datasets: [baseline]

repair:
  methods: [rows, counter]
  seeds: [0]
  anchor_images: 2
  anchor_texts: 64
  counter:
    scenes: 90
    validation_scenes: 12
    steps: 300
    probe_scenes: 0
    other_answers: false

quantifiers:
  models: []
