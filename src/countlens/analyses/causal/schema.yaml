# Continues the `properties` of workflow/schemas/config.schema.yaml.
  causal:
    <<: *closed
    properties:
      models: *names
      pairs: {<<: *positive, maximum: 100000}
      layers: {type: integer, minimum: 3, description: The most depths of the decoder that are patched.}
      vision_layers: {type: integer, minimum: 0, description: The most depths of the vision encoder that are patched.}
      strengths: {<<: *words, maxItems: 20, items: {type: number, exclusiveMinimum: 0}}
      random_directions: {<<: *positive, maximum: 100}
      seed: *seed
