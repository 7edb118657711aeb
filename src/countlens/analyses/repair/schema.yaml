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
      adapter:
        <<: *closed
        properties:
          vision: &stretch
            type: array
            items: {type: number, minimum: 0, maximum: 1, description: "Give shares of the depth, such as [0.5, 1]."}
            description: Give a stretch of the depth, such as [0.5, 1] for the upper half, or [] for none.
          connector: {type: boolean}
          decoder: *stretch
          rank: {<<: *positive, maximum: 1024}
          scenes: *most
          validation_scenes: *most
          max_count: {<<: *positive, maximum: 100}
          photos: *names
          epochs: {<<: *positive, maximum: 1000}
          batch_size: *positive
          learning_rate: *rate
          patience: *positive
          anchor_weight: {type: number, minimum: 0}
          anchor_images: {<<: *positive, maximum: 10000}
          anchor_texts: {<<: *positive, maximum: 10000}
          sweep:
            <<: *closed
            properties:
              places: {type: array, uniqueItems: true, items: {enum: [vision, connector, early, middle, late]}}
              scenes: *most
              parameters: *positive
              choose: {type: boolean}
