# The adapter repair of SmolVLM-500M, beside the head repair. docs/findings.md gives its time and reads its results.
study: repair

models: [smolvlm-500m]
datasets: [baseline, training, distractors]

stimuli:
  baseline:
    chains: 8
  training:
    objects: [white circle, white square, white star, blue plus]
    chains: 10
  distractors:
    counts: [3, 5, 7]
    chains: 8
  side-effects:
    counts: [0, 5, 10, 11, 12]
    chains: 8

prompts:
  reworded: "Tally the {label}. Which figure is right: 12 | 11 | 10 | 9 | 8 | 7 | 6 | 5 | 4 | 3 | 2 | 1 | 0? Say nothing else."

probes:
  datasets: [baseline]

repair:
  methods: [rows, adapter]
  seeds: [0]
  anchor_images: 24
  anchor_texts: 780

quantifiers:
  models: []
