# Where an adapter repairs SmolVLM-500M best, beside where patching and probes find its count. See docs/causal.md.
study: places

models: [smolvlm-500m]
datasets: [baseline]

stimuli:
  baseline:
    chains: 12

probes:
  datasets: [baseline]

causal:
  models: [smolvlm-500m]
  pairs: 24
  layers: 17

repair:
  methods: []
  adapter:
    scenes: 120
    validation_scenes: 40
    anchor_images: 24
    anchor_texts: 120
    sweep:
      places: [vision, connector, early, middle, late]
      scenes: 120

quantifiers:
  models: []
