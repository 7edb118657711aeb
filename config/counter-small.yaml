# The counter for two smaller models, on fewer test scenes than config/counter.yaml has.
study: counter-small

models: [smolvlm-256m, siglip-base]
datasets: [baseline, distractors]

stimuli:
  baseline:
    objects: [magenta circle]
    chains: 6
  distractors:
    chains: 6
    counts: [6]
    numbers: [9]

probes:
  datasets: []

repair:
  methods: [counter]
  seeds: [0]
  counter: {probe_scenes: 0, other_answers: false}

quantifiers:
  models: []
