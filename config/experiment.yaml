# Does the way of asking help small models to count, and does overlap hurt them?
# docs/experiments.md goes through this file, and docs/findings.md says what it found.
study: experiment

models: [smolvlm-500m, smolvlm-256m]

datasets: [baseline, overlapping]

stimuli:
  baseline:
    kind: independent
    objects: [magenta circle]
    chains: 3
  overlapping:
    overlap: 0.4

photos:
  cells:
    path: ../../photos/cells # From the study's folder, runs/experiment
    labels: {RBC: red blood cells}
    sample: 20
    probe: false

asking:
  closed: false
  step-by-step: {max_new_tokens: 96}
  point-then-count: {max_new_tokens: 96}
  tiles: {datasets: [baseline]}

inference:
  max_new_tokens: 32

probes: {datasets: []}
repair: {methods: []}
quantifiers: {models: []}
