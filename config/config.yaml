# The quick study, and the defaults that any other config file is merged over. config/README.md explains each key.
study: quick

models: [smolvlm-500m, siglip-base]
datasets: [baseline, training, distractors, clustered, scattered, recognition, varied-size]

stimuli:
  baseline:
    kind: chains
    objects: [red square, magenta circle, green triangle, yellow star]
    counts: [1, 2, 3, 4, 5, 6, 7, 8, 9]
    chains: 4
    grid: 9
    image_size: 672
    object_size: 1.0
    seed: 42
  # What a dataset leaves out is as in the baseline.
  training:
    kind: training
    objects: [white circle, white square, blue plus]
    chains: 5
    seed: 43
  distractors:
    kind: distractors
    objects: [magenta circle]
    counts: [3, 6]
    chains: 3
    types: [small red star, large red star, large red circle, large magenta star]
    numbers: [1, 9]
    placements: 1
  clustered:
    kind: clustered
    objects: [magenta circle]
    counts: [2, 3, 4, 5, 6, 7, 8, 9]
    chains: 3
  scattered:
    kind: scattered
    objects: [magenta circle]
    counts: [2, 3, 4, 5, 6, 7, 8, 9]
    chains: 3
  recognition:
    kind: recognition
    counts: [1]
    chains: 3
  varied-size:
    kind: chains
    objects: [magenta circle]
    object_size: [0.25, 1.0]
  side-effects:
    kind: chains
    objects: [cyan triangle]
    counts: [0, 2, 4, 6, 8, 10, 12]
    chains: 2
  quantifier-scenes:
    kind: independent
    objects: [red circle]
    counts: [2, 4, 8, 15, 30, 55, 100]
    chains: 2
    grid: 10
    object_size: [0.35, 1.0]

photos: {}
asked_about: {}

prompts:
  instruction: Answer using as few words as possible
  count: How many {label} are there?
  shape: What is the shape of the object?
  color: What is the color of the object?
  choices: Choose from [{options}].
  reworded: null
  captions:
    count: a photo of {option} {label}
    shape: a photo of a {option}
    color: a photo of a {option} object

asking: {}

inference:
  device: auto
  dtype: auto
  batch_size: 8
  shard_size: 250
  max_new_tokens: 5
  long_served_answers: true
  check: true

probes:
  datasets: [baseline, distractors, varied-size]
  splits: [paper, layout, object, shuffled]
  scaling: [none]
  folds: 3
  C: 1
  max_samples: 18000
  random_encoder: false
  seed: 0

causal:
  models: []
  pairs: 48
  layers: 33
  vision_layers: 4
  strengths: [1, 2, 4, 8]
  random_directions: 3
  seed: 0

repair:
  methods: [rows]
  seeds: [0, 1, 2]
  epochs: 50
  batch_size: 32
  learning_rates: [0.0001, 0.001, 0.003, 0.01]
  anchor_weight: 0.03
  anchor_images: 8
  anchor_texts: 256
  adapter:
    vision: [0.75, 1]
    connector: true
    decoder: [0, 1]
    rank: 16
    scenes: 1000
    validation_scenes: 64
    max_count: 15
    photos: []
    epochs: 2
    batch_size: 4
    learning_rate: 0.0001
    patience: 3
    anchor_weight: 10
    anchor_images: 64
    anchor_texts: 300
    sweep: {places: [], scenes: 200, parameters: 600000, choose: false}
  counter:
    datasets: null
    scenes: 150
    validation_scenes: 20
    max_count: 60
    steps: 500
    max_tiles: 1500
    probe_scenes: 48
    other_answers: true

quantifiers:
  models: [smolvlm-500m]
  datasets: [quantifier-scenes]
  ratings: null
  fsc147: null
  visual_genome: null
  max_loss: 0.25
  size_norms: null
  bins: 33
  per_bin: 33
  segmenter: {checkpoint: CIDAS/clipseg-rd64-refined, threshold: 0.5}
  rotations: 6
  max_new_tokens: 12
  seed: 0
  prompts:
    statement: There are {objects} in the image.
    describe: How would you describe the amount of {label}?
    rating: 'On a scale from 0 to 100, how well does the statement "{statement}" fit the image? Answer with a number.'
    choice: "Which statement fits the image best?\n{options}\nAnswer with the letter."
    count: How many {label} are there? Answer with a number.

# These two change keys of the entries under `benchmarks` in catalog.yaml.
bpc: {}
countbenchqa: {}

downloads: {workers: 8, timeout: 60, retries: 3, max_megabytes: 50, accept_passing_faults: false}
