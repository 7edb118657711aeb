from countlens.analyses.steps import ANSWERS_SHARD, STATES_SHARD


rule fetch_model:
    """Download a checkpoint, and fix the revision that all jobs load."""
    input:
        inputs_of(paths.MODEL),
    output:
        output=stored(paths.MODEL),
    log:
        "logs/models/{model}/{key}.log",
    wildcard_constraints:
        model=r"\+?[^/+]+",
    priority: FIRST
    localrule: True
    conda:
        MODELS
    params:
        **calling("models.local.fetch:fetch", paths.MODEL),
    script:
        JOB


rule infer:
    """Show a model one shard of a dataset, and record its answers and states."""
    input:
        inputs_of(paths.ANSWERS),
    output:
        answers=stored(ANSWERS_SHARD),
        states=stored(STATES_SHARD),
    log:
        "logs/infer/{model}/{dataset}/{shard}/{key}.log",
    wildcard_constraints:
        model=LOCAL_MODEL,
    priority: inference_priority
    conda:
        model_environment
    threads: inference_threads
    resources:
        **model_resources(paths.ANSWERS),
    params:
        **calling("inference.shard:infer_shard", paths.ANSWERS),
    script:
        JOB


rule infer_served:
    """The same for a served model. That needs the network and no GPU, so it runs where the driver does."""
    input:
        inputs_of(paths.ANSWERS),
    output:
        answers=stored(ANSWERS_SHARD),
        states=stored(STATES_SHARD),
    log:
        "logs/infer/{model}/{dataset}/{shard}/{key}.log",
    wildcard_constraints:
        model=SERVED_MODEL,
    priority: inference_priority
    localrule: True
    conda:
        MODELS
    resources:
        **served_resources(paths.ANSWERS),
    params:
        **calling("inference.shard:infer_shard", paths.ANSWERS),
        connection=connection,
    script:
        JOB


rule gather_states:
    """Join the states of a model's shards."""
    input:
        inputs_of(paths.STATES),
    output:
        output=stored(paths.STATES),
    log:
        "logs/gather/{model}/{dataset}/{key}.log",
    priority: SHORT
    conda:
        ANALYSIS
    params:
        **calling("inference.gather:gather_states", paths.STATES),
    script:
        JOB


rule gather:
    """Join the answers of a model's shards, and those that it gave before in other ways of asking."""
    input:
        inputs_of(paths.ANSWERS),
    output:
        output=stored(paths.ANSWERS),
    log:
        "logs/gather/{model}/{dataset}/{key}.log",
    priority: SHORT
    conda:
        ANALYSIS
    params:
        **calling("inference.gather:gather_answers", paths.ANSWERS),
    script:
        JOB
