from countlens.analyses.repair.methods.counter import plan as counters


rule draw_crowded:
    """Draw the scenes that a counter learns from."""
    input:
        inputs_of(paths.DATASET),
    output:
        output=stored(paths.DATASET),
    log:
        "logs/datasets/{dataset}/{key}.log",
    wildcard_constraints:
        dataset=one_of({counters.CROWDED} - plan.config.photos.keys() - plan.config.stimuli.keys()),
    priority: SHORT
    conda:
        ANALYSIS
    params:
        **calling("datasets.scenes.crowded:draw_crowded", paths.DATASET),
    script:
        JOB


rule locate_objects:
    """Keep the boxes and points that a counter learns from."""
    input:
        inputs_of(counters.OBJECTS),
    output:
        output=stored(counters.OBJECTS),
    log:
        "logs/objects/{dataset}/{key}.log",
    priority: SHORT
    conda:
        ANALYSIS
    resources:
        mem_mb=4000,
    params:
        **calling("datasets.photos.details:describe_photos", counters.OBJECTS),
    script:
        JOB


rule train_counter:
    """Train a counter on the frozen vision encoder. With its base it is a model, like any other."""
    input:
        inputs_of(counters.METHOD.weights),
    output:
        weights=stored(counters.METHOD.weights),
        repaired=stored("results/models/{model}+counter-{seed}.json"),
    log:
        "logs/counters/{model}/{seed}/{key}.log",
    priority: LONGEST
    conda:
        model_environment
    threads: training_threads(counters.METHOD.weights)
    resources:
        **model_resources(counters.METHOD.weights),
    params:
        **calling("analyses.repair.methods.counter.training:train_counter", counters.METHOD.weights),
    script:
        JOB


rule probe_with_counter:
    """Train a small counter on each block of the encoder, and on what the connector hands to the decoder."""
    input:
        inputs_of(counters.DEPTH),
    output:
        output=stored(counters.DEPTH),
    log:
        "logs/counter_depth/{model}/{key}.log",
    priority: LONGEST
    conda:
        model_environment
    threads: model_threads
    resources:
        **model_resources(counters.DEPTH),
    params:
        **calling("analyses.repair.methods.counter.depth:probe_depth", counters.DEPTH),
    script:
        JOB


rule try_gate:
    """Put plain counts in new words, and questions that only look like them, to a model with a counter."""
    input:
        inputs_of(counters.GATE),
    output:
        output=stored(counters.GATE),
    log:
        "logs/counter_gate/{model}/{key}.log",
    priority: LONG
    conda:
        model_environment
    threads: model_threads
    resources:
        **model_resources(counters.GATE),
    params:
        **calling("analyses.repair.methods.counter.gate_trial:try_gate", counters.GATE),
    script:
        JOB
