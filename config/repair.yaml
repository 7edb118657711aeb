# The adapter repair of SmolVLM-500M, beside the head repair, sized for two cores.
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
  reworded: "Tally the {label}. Allowed replies: <7> <2> <11> <4> <9> <0> <5> <12> <1> <8> <3> <10> <6>. Say nothing else."

probes:
  datasets: [baseline]

repair:
  methods: [rows, adapter]
  seeds: [0]
  adapter:
    scenes: 520
    validation_scenes: 32
    epochs: 1

quantifiers:
  models: []
