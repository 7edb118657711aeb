# The counter on drawn scenes, for SmolVLM-500M, sized for two cores.
# docs/findings.md gives its time and reads its results. For photos, `countlens repair` writes a study of its own.
study: counter

models: [smolvlm-500m]
datasets: [baseline, distractors, absent, many]

stimuli:
  baseline:
    objects: [magenta circle, green triangle]
    chains: 6
  distractors:
    chains: 6
    numbers: [9]
  absent:
    kind: distractors
    objects: [magenta circle]
    counts: [0]
    chains: 6
    numbers: [9]
  many:
    kind: independent
    objects: [yellow star]
    counts: [10, 20, 30, 40, 50, 60]
    chains: 5

prompts:
  reworded: "Tally the {label}. Allowed replies: <7> <2> <11> <4> <9> <0> <5> <12> <1> <8> <3> <10> <6>. Say nothing else."

asking:
  unseen:
    prompt: "Give me a head count of the {label} in this picture, digits only."
    datasets: [baseline]

probes:
  datasets: []

repair:
  methods: [counter]
  seeds: [0]

quantifiers:
  models: []
