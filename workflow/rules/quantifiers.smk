rule fetch_ratings:
    """Get and check VAQUUM's human ratings."""
    output:
        "results/quantifiers/ratings.parquet",
    log:
        "logs/quantifiers/ratings.log",
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    params:
        settings=lambda w: stable(settings.quantifiers("ratings")),
        code=fingerprint("fetch_ratings"),
    shell:
        'python "$SCRIPTS/fetch_ratings.py" --settings {params.settings:q} --output {output:q} --log {log:q}'


rule download_vaquum:
    """Collect the rated images from the user's folders, or download them."""
    input:
        "results/quantifiers/ratings.parquet",
    output:
        "results/datasets/vaquum.parquet",
    log:
        "logs/datasets/vaquum.log",
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    resources:
        limits=stable(plan.config["downloads"]),
    params:
        settings=lambda w: stable(settings.quantifiers("fsc147", "visual_genome")),
        code=fingerprint("download_vaquum"),
    shell:
        'python "$SCRIPTS/download_vaquum.py" --ratings {input:q} --settings {params.settings:q}'
        " --limits {resources.limits:q} --output {output:q} --log {log:q}"


rule sample_photos:
    """Draw a user's photos evenly from count bins, and add their segmented area and size norm."""
    input:
        dataset="results/datasets/{dataset}.parquet",
        segmenter=f"results/models/{SEGMENTER}.json",
    output:
        "results/datasets/{dataset}-sample.parquet",
    log:
        "logs/datasets/{dataset}-sample.log",
    conda:
        "../../envs/models.yaml"
    threads: workflow.cores
    resources:
        device=plan.config["inference"]["device"],
    params:
        settings=lambda w: stable(settings.quantifiers("segmenter", "size_norms", "bins", "per_bin", "seed")),
        code=fingerprint("sample_photos"),
    shell:
        'python "$SCRIPTS/sample_photos.py" --dataset {input.dataset:q} --segmenter {input.segmenter:q}'
        " --settings {params.settings:q} --device {resources.device} --output {output:q} --log {log:q}"


rule ask_quantifiers:
    """Ask a model in all three ways, and for the count, about one shard of a dataset."""
    input:
        model=fetched,
        dataset="results/datasets/{dataset}.parquet",
    output:
        temp("results/shards/quantifiers/{model}/{dataset}/{shard}.parquet"),
    log:
        "logs/quantifiers/{model}/{dataset}/{shard}.log",
    priority: priority.LONG
    conda:
        model_environment
    threads: model_threads
    resources:
        **SHARD_RESOURCES,
    params:
        settings=asking_settings,
        shards=lambda w: plan.n_shards(w.dataset),
    shell:
        'python "$SCRIPTS/ask_quantifiers.py" --model {input.model:q} --dataset {input.dataset:q}'
        " --settings {params.settings:q} --shard '[{wildcards.shard},{params.shards}]' --device {resources.device}"
        " --batch-size {resources.batch_size} --output {output:q} --log {log:q}"


rule gather_quantifiers:
    """Join a model's shards of one dataset."""
    input:
        shards("results/shards/quantifiers/{model}/{dataset}/{shard}.parquet"),
    output:
        "results/quantifiers/{model}/{dataset}.parquet",
    log:
        "logs/quantifiers/{model}/{dataset}.log",
    conda:
        "../../envs/analysis.yaml"
    params:
        settings=asking_settings,
        code=fingerprint("gather_quantifiers"),
    shell:
        'python "$SCRIPTS/gather_quantifiers.py" --shards {input:q} --output {output:q} --log {log:q}'


rule fit_humans:
    """The mixed-effects model of the human ratings."""
    input:
        "results/quantifiers/ratings.parquet",
    output:
        reported_tables({"quantifier_humans": False}),
    log:
        "logs/tables/quantifier_humans.log",
    conda:
        "../../envs/analysis.yaml"
    params:
        code=fingerprint("fit_humans"),
    script:
        "../scripts/fit_humans.py"
