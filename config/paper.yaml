# Both papers at full size. Days of GPU time: see docs/clusters.md.
study: paper

models: [clip, coca, internvl3, llava-interleave, llava-onevision, paligemma2, qwen2-vl]
datasets: [baseline, training, distractors, clustered, scattered, recognition, varied-size, bpc, countbenchqa]

stimuli:
  baseline:
    shapes: [square, circle, triangle, star]
    colors: [red, green, blue, magenta, yellow, cyan]
    chains: 81
  training:
    objects:
      [white square, white circle, white triangle, white star,
       red plus, green plus, blue plus, magenta plus, yellow plus, cyan plus]
    chains: 81
  distractors:
    counts: [1, 2, 3, 4, 5, 6, 7, 8, 9]
    chains: 81
    numbers: [1, 5, 9]
    placements: 3
  clustered: &arranged
    shapes: [square, circle, triangle, star]
    colors: [red, green, blue, magenta, yellow, cyan]
    chains: 49
  scattered: *arranged
  recognition:
    chains: 81
  varied-size:
    objects: [red square, magenta circle, green triangle, yellow star]
  side-effects:
    objects: [blue square, red circle, cyan triangle, green star]
    counts: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 15, 20]
    chains: 8
  quantifier-scenes:
    objects: [red square, magenta circle, green triangle, yellow star]
    counts: [2, 3, 4, 6, 8, 11, 15, 20, 27, 35, 45, 57, 70, 85, 100]
    chains: 8

inference:
  batch_size: 4
  shard_size: 1000

probes:
  datasets: [baseline, varied-size]

repair:
  methods: [full, rows]
  anchor_images: 64
  anchor_texts: 3000

quantifiers:
  models: [blip2, instructblip, llava-next, llava-onevision, molmo]
  datasets: [vaquum, quantifier-scenes]
