# Continues the `properties` of workflow/schemas/config.schema.yaml.
  quantifiers:
    <<: *closed
    properties:
      models: *names
      datasets: *names
      ratings: *place
      fsc147: *place
      visual_genome: *place
      size_norms: *place
      bins: *positive
      per_bin: *positive
      segmenter:
        <<: *closed
        properties:
          checkpoint: {type: string, minLength: 1}
          threshold: {type: number, exclusiveMinimum: 0, exclusiveMaximum: 1}
      rotations: *positive
      max_new_tokens: *length
      max_loss: *loss
      seed: *seed
      prompts:
        <<: *closed
        properties: {statement: *text, describe: *text, rating: *text, choice: *text, count: *text}
