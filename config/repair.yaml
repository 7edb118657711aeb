# The adapter repair of SmolVLM-500M, beside the head repair, sized for two cores without bfloat16.
# docs/findings.md gives its time and reads its results. With a GPU, raise `scenes` first.
study: repair

models: [smolvlm-500m]
datasets: [baseline, training, distractors]

stimuli:
  baseline:
    objects: [magenta circle, green triangle]
    chains: 8
  distractors:
    chains: 6
    numbers: [5]
  side-effects:
    counts: [0, 5, 10, 11, 12]
    chains: 4

prompts:
  reworded: "Tally the {label}. Which figure is right: 12 | 11 | 10 | 9 | 8 | 7 | 6 | 5 | 4 | 3 | 2 | 1 | 0? Say nothing else."

probes:
  datasets: [baseline]

repair:
  methods: [rows, adapter]
  seeds: [0]
  adapter:
    scenes: 400
    validation_scenes: 24
    epochs: 1
    anchor_images: 24
    anchor_texts: 120

quantifiers:
  models: []
