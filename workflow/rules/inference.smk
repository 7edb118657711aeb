from countlens.inference.settings import INFERENCE

ANSWER_SHARD = "results/shards/answers/{model}/{dataset}/{shard}.parquet"
STATE_SHARD = "results/shards/states/{model}/{dataset}/{shard}.h5"
answer_shards, answer_shard = shards(ANSWER_SHARD, Plan.inference_shards)


rule fetch_model:
    """Download a checkpoint and fix the revision that all jobs load."""
    output:
        output="results/models/{model,[^/+]+}.json",
    log:
        "logs/models/{model}.log",
    priority: SHORT
    localrule: True
    conda:
        MODELS
    params:
        call="models.local.fetch:fetch",
        version=INFERENCE.number,
        settings=told(Plan.checkpoint),
        entry=told(Plan.loading),
    script:
        JOB


rule infer:
    """Show a model one shard of a dataset, and record its answers and states."""
    input:
        record=fetched,
        dataset=DATASET,
    output:
        answers=temp(ANSWER_SHARD),
        states=temp(STATE_SHARD),
    log:
        "logs/infer/{model}/{dataset}/{shard}.log",
    priority: inference_priority
    conda:
        model_environment
    threads: inference_threads
    resources:
        **model_resources(Plan.shard_images),
    params:
        call="inference.shard:infer_shard",
        version=INFERENCE.number,
        settings=told(Plan.inference),
        shard=answer_shard,
        connection=told(Plan.connection),
    script:
        JOB


rule gather:
    """Join a model's shards of one dataset."""
    input:
        record=fetched,
        dataset=DATASET,
        shards=answer_shards,
        state_shards=lambda w: answer_shards(w, STATE_SHARD),
    output:
        answers="results/answers/{model}/{dataset}.parquet",
        states="results/states/{model}/{dataset}.h5",
    log:
        "logs/gather/{model}/{dataset}.log",
    priority: SHORT
    conda:
        ANALYSIS
    params:
        call="inference.gather:gather_with_states",
        version=INFERENCE.number,
        settings=told(Plan.inference),
        joins=INFERENCE.joins,
    script:
        JOB
