# A larger study for two cores. docs/findings.md gives its time and reads its results.
study: cpu

models: [smolvlm-500m, smolvlm-256m, siglip-base]

# Intervals rest on the number of chains, so the time goes to chains before objects.
stimuli:
  baseline:
    chains: 12
  training:
    objects: [white circle, white square, white star, blue plus]
    chains: 10
  distractors:
    counts: [3, 5, 7]
    chains: 12
  clustered: &arranged
    chains: 12
  scattered: *arranged
  recognition:
    chains: 12
  varied-size:
    objects: [magenta circle, green triangle]
  side-effects:
    counts: [0, 1, 3, 5, 7, 9, 10, 12]
    chains: 4
  quantifier-scenes:
    chains: 6

inference:
  shard_size: 500

probes:
  datasets: [baseline, varied-size]

causal:
  models: [smolvlm-500m, smolvlm-256m]
  pairs: 24
  layers: 17

repair:
  anchor_images: 24
  anchor_texts: 780

quantifiers:
  models: [smolvlm-500m, smolvlm-256m]
