# Where an adapter repairs SmolVLM-500M best, beside where patching and probes find its count. See docs/causal.md.
study: places

models: [smolvlm-500m]
datasets: [baseline]

stimuli:
  baseline:
    objects: [magenta circle, green triangle]
    chains: 8

probes:
  datasets: [baseline]

causal:
  models: [smolvlm-500m]
  pairs: 16
  layers: 10

repair:
  methods: []
  adapter:
    scenes: 64
    validation_scenes: 32
    anchor_images: 12
    anchor_texts: 60
    sweep:
      places: [vision, connector, early, middle, late]
      scenes: 64

quantifiers:
  models: []
