# Continues the `properties` of workflow/schemas/config.schema.yaml.
  probes:
    <<: *closed
    properties:
      datasets: *names
      splits: {<<: *words, items: {enum: [paper, layout, object, shuffled]}}
      scaling: {<<: *words, items: {enum: [none, standard]}}
      folds: {type: integer, minimum: 2, maximum: 100000}
      C: {type: number, exclusiveMinimum: 0}
      max_samples: {type: integer, minimum: 30, description: The cap on a probe's samples, which bounds its memory.}
      random_encoder: {type: boolean}
      seed: *seed
