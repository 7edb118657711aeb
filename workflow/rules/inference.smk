rule fetch_model:
    """Download a checkpoint and fix the revision that all jobs load."""
    output:
        "results/models/{model}.json",
    log:
        "logs/models/{model}.log",
    priority: priority.SHORT
    localrule: True
    conda:
        "../../envs/models.yaml"
    params:
        settings=lambda w: stable(settings.checkpoint(w.model)),
    shell:
        'python "$SCRIPTS/fetch_model.py" --settings {params.settings:q} --output {output:q} --log {log:q}'


rule infer:
    """Show a model one shard of a dataset, and record its answers and states."""
    input:
        model=fetched,
        dataset="results/datasets/{dataset}.parquet",
    output:
        answers=temp("results/shards/answers/{model}/{dataset}/{shard}.parquet"),
        states=temp("results/shards/states/{model}/{dataset}/{shard}.h5"),
    log:
        "logs/infer/{model}/{dataset}/{shard}.log",
    priority: lambda w: priority.of_inference(plan, w.model, w.dataset)
    conda:
        model_environment
    threads: model_threads
    resources:
        **SHARD_RESOURCES,
    params:
        settings=inference_settings,
        shards=lambda w: plan.n_shards(w.dataset),
    shell:
        'python "$SCRIPTS/infer.py" --model {input.model:q} --dataset {input.dataset:q} --settings {params.settings:q}'
        " --shard '[{wildcards.shard},{params.shards}]' --device {resources.device} --batch-size {resources.batch_size}"
        " --answers {output.answers:q} --states {output.states:q} --log {log:q}"


rule gather:
    """Join a model's shards of one dataset."""
    input:
        answers=shards("results/shards/answers/{model}/{dataset}/{shard}.parquet"),
        states=shards("results/shards/states/{model}/{dataset}/{shard}.h5"),
    output:
        answers="results/answers/{model}/{dataset}.parquet",
        states="results/states/{model}/{dataset}.h5",
    log:
        "logs/gather/{model}/{dataset}.log",
    priority: priority.SHORT
    conda:
        "../../envs/analysis.yaml"
    params:
        # The shards are gone by the next run, so it is this rule that must notice a change.
        settings=inference_settings,
        code=fingerprint("gather"),
    shell:
        'python "$SCRIPTS/gather.py" --answer-shards {input.answers:q} --state-shards {input.states:q}'
        " --answers {output.answers:q} --states {output.states:q} --log {log:q}"
