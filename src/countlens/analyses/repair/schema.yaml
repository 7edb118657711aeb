# Continues the `properties` of workflow/schemas/config.schema.yaml.
  repair:
    <<: *closed
    properties:
      methods: {type: array, uniqueItems: true, items: {type: string}, description: "[] switches repair off."}
      seeds: {<<: *words, items: *seed}
      epochs: &most {<<: *positive, maximum: 100000}
      batch_size: *positive
      learning_rates: {<<: *words, items: *rate}
      anchor_weight: {type: number, minimum: 0}
      anchor_images: {type: integer, minimum: 0}
      anchor_texts: *most
