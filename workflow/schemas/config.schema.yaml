$schema: https://json-schema.org/draft/2020-12/schema
description: A countlens config, after it has been merged over the defaults.

$defs:
  name: &name
    type: string
    pattern: "^[A-Za-z0-9][A-Za-z0-9._-]*$"
    description: A name has letters, digits, dots, hyphens and underscores, and becomes part of file names.
  names: &names
    type: array
    uniqueItems: true
    items: {type: string}
    description: Write a list of names, such as [one, two].
  positive: &positive {type: integer, minimum: 1}
  length: &length {<<: *positive, maximum: 100000, description: The most tokens of an answer.}
  seed: &seed {type: integer, minimum: 0, maximum: 4294967295, description: The seed of the random draws.}
  rate: &rate {type: number, exclusiveMinimum: 0, description: A learning rate.}
  text: &text {type: string, description: "Put text that starts with { or holds a colon in quotes."}
  place: &place {type: [string, "null"], description: A path or a URL.}
  dtype: &dtype {enum: [auto, float32, bfloat16, float16], description: The precision of the model.}
  device: &device
    type: string
    pattern: "^(auto|cpu|mps|cuda(:[0-9]+)?|spread)$"
    description: Use auto, cpu, mps, cuda, cuda:N, or spread for all visible GPUs.
  share: &share {type: number, exclusiveMinimum: 0, maximum: 1}
  scene_keys: &scene_keys
    objects:
      <<: &words {type: array, minItems: 1, uniqueItems: true}
      items: {type: string, pattern: '^\S+ \S+$', description: "Write a colour and a shape, such as red square."}
    shapes: &word_list
      <<: *words
      items: {type: string, pattern: '^\S+$', description: Write one word for each.}
      description: Write a list in brackets. Every shape appears in every colour.
    colors: *word_list
    counts:
      <<: *words
      items: {type: integer, minimum: 0}
      description: List each count, such as [1, 2, 3].
    chains: {<<: *positive, description: The number of layouts for each count.}
    grid: {type: integer, minimum: 3, maximum: 20, description: The number of cells along a side.}
    image_size: {type: integer, minimum: 16, maximum: 4096, description: The side of the image in pixels.}
    object_size:
      description: Give the share of its cell that an object's tile takes (up to 1), or a range [low, high].
      anyOf: [*share, {type: array, items: *share, minItems: 2, maxItems: 2}]
    seed: *seed
  scenes: &scenes {type: object, additionalProperties: false, properties: *scene_keys}

<<: &closed {type: object, additionalProperties: false}
properties:
  study: *name
  models: *names
  datasets: *names
  catalog:
    type: object
    propertyNames: *name
    additionalProperties:
      <<: *closed
      description: "An entry looks like mine: {checkpoint: org/name}."
      required: [checkpoint]
      properties:
        checkpoint: {type: string, minLength: 1, description: A hub id or a folder.}
        revision: {type: string, description: A commit or tag on the hub; quote it if it is all digits.}
        kind: {enum: [generative, dual-encoder, served]}
        url: {type: string}
        key_variable: {type: [string, "null"]}
        concurrency: {<<: *positive, maximum: 256, description: The most requests at a time.}
        retries: {type: integer, minimum: 0, maximum: 100}
        body: {type: object, description: "Further fields of each request, such as {reasoning_effort: low}."}
        gpus: {<<: *positive, description: The GPUs that a cluster job asks for.}
        library: {type: string}
        architecture: {type: [string, "null"], description: The name of the architecture in open_clip.}
        processor: {type: object, description: Options for the processor.}
        template: {type: [string, "null"], pattern: '\{text\}', description: "The prompt form, which holds {text}."}
        template_options: {type: object, description: "Variables of the chat template, such as {enable_thinking: false}."}
        max_new_tokens: *length
        text_first: {type: boolean}
        trust_remote_code: {type: boolean}
        dtype: *dtype
        device: *device
        batch_size: *positive
        billions: {type: number, exclusiveMinimum: 0, description: The number of parameters in billions.}
        learning_rates: {<<: *closed, properties: {scenes: *rate, photos: *rate}}
        published:
          description: The name of the model in one of the two papers.
          enum: [CLIP, CoCa, InternVL3, LLaVA-Interleave, LLaVA-OneVision, PaliGemma 2, Qwen2-VL,
                 BLIP-2, InstructBLIP, LLaVA-NeXT, Molmo, null]
  stimuli:
    <<: *closed
    properties:
      baseline: *scenes
      training: *scenes
      clustered: *scenes
      scattered: *scenes
      recognition: *scenes
      varied-size: *scenes
      side-effects: *scenes
      quantifier-scenes: *scenes
      distractors:
        <<: *closed
        properties:
          <<: *scene_keys
          types:
            <<: *words
            items:
              type: string
              pattern: '^\S+ \S+ \S+$'
              description: "Write a size, a colour and a shape, such as small red star."
          numbers: {<<: *words, items: *positive, description: List the numbers of distractors.}
          placements: *positive
  photos:
    type: object
    propertyNames: *name
    additionalProperties:
      <<: *closed
      description: "An entry looks like orchard: {path: data/orchard}."
      required: [path]
      properties:
        path: {type: string, minLength: 1}
        seed: *seed
        labels:
          type: [object, array, "null"]
          additionalProperties: {type: [string, "null"], description: "Word each class, such as {RBC: red blood cells}."}
          items: {type: [string, integer]}
          description: "List the classes, or word each, such as {RBC: red blood cells}."
        sample: {<<: *positive, type: [integer, "null"], description: The most photos that are used.}
        absent:
          anyOf: [{type: number, minimum: 0, maximum: 0.9}, {const: false}]
          description: Give the share of questions about absent classes, from 0 to 0.9.
        unlabelled: {enum: [skip, empty]}
        format: {enum: [coco, voc, yolo]}
        probe: {type: boolean}
  prompts:
    <<: *closed
    properties:
      instruction: *text
      count: *text
      shape: *text
      color: *text
      choices: *text
      reworded: {<<: *text, type: [string, "null"]}
      captions: {<<: *closed, properties: {count: *text, shape: *text, color: *text}}
  inference:
    <<: *closed
    properties:
      device: *device
      dtype: *dtype
      batch_size: *positive
      shard_size: *positive
      max_new_tokens: *length
      check: {type: boolean}
  bpc:
    <<: *closed
    properties:
      source: {type: string}
      manifest: *place
      images: {type: [string, "null"], description: A folder of images that are already downloaded.}
      seed: *seed
      max_loss: &loss {type: number, minimum: 0, maximum: 1, description: The share of images that may be lost.}
  countbenchqa: {<<: *closed, properties: {source: {type: string}}}
  downloads:
    <<: *closed
    properties:
      accept_passing_faults: {type: boolean}
      workers: {<<: *positive, maximum: 1000}
      timeout: {type: number, exclusiveMinimum: 0}
      retries: {type: integer, minimum: 0, maximum: 1000}
      max_megabytes: {type: number, exclusiveMinimum: 0}
