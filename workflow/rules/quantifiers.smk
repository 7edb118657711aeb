from countlens.analyses.quantifiers import plan as quantifying

RATINGS = "results/quantifiers/ratings.parquet"
QUANTIFIER_SHARD = "results/shards/quantifiers/{model}/{dataset}/{shard}.parquet"
quantifier_shards, quantifier_shard = shards(QUANTIFIER_SHARD, quantifying.shards)


rule fetch_ratings:
    """Get and check VAQUUM's human ratings."""
    output:
        output=RATINGS,
    log:
        "logs/quantifiers/ratings.log",
    localrule: True
    conda:
        ANALYSIS
    params:
        call="analyses.quantifiers.jobs:ratings",
        version=DATASETS.number,
        settings=told(quantifying.keys("ratings")),
    script:
        JOB


rule download_vaquum:
    """Collect the rated images from the user's folders, or download them."""
    input:
        ratings=RATINGS,
    output:
        output="results/datasets/vaquum.parquet",
    log:
        "logs/datasets/vaquum.log",
    localrule: True
    conda:
        ANALYSIS
    params:
        call="analyses.quantifiers.jobs:vaquum",
        version=DATASETS.number,
        settings=told(quantifying.keys("fsc147", "visual_genome")),
        limits=plan.config["downloads"],
        max_loss=plan.config["quantifiers"]["max_loss"],
    script:
        JOB


use rule fetch_model as fetch_segmenter with:
    output:
        output="results/models/+segmenter.json",
    log:
        "logs/models/+segmenter.log",
    params:
        call="models.local.fetch:fetch",
        version=DATASETS.number,
        settings=told(quantifying.segmenter_checkpoint),
        entry=told(quantifying.segmenter),


rule sample_photos:
    """Draw a user's photos evenly from count bins, and add their segmented area and size norm."""
    input:
        dataset=DATASET,
        segmenter="results/models/+segmenter.json",
    output:
        output="results/datasets/{dataset}-sample.parquet",
    log:
        "logs/datasets/{dataset}-sample.log",
    conda:
        MODELS
    threads: workflow.cores
    resources:
        device=plan.config["inference"]["device"],
    params:
        call="analyses.quantifiers.new_images:sample_photos",
        version=DATASETS.number,
        settings=told(quantifying.sampling),
    script:
        JOB


rule ask_quantifiers:
    """Ask a model in all three ways, and for the count, about one shard of a dataset."""
    input:
        record=fetched,
        dataset=DATASET,
    output:
        output=temp(QUANTIFIER_SHARD),
    log:
        "logs/quantifiers/{model}/{dataset}/{shard}.log",
    priority: LONG
    conda:
        model_environment
    threads: model_threads
    resources:
        **model_resources(quantifying.shard_work),
    params:
        call="analyses.quantifiers.asking:ask_shard",
        version=quantifying.ANSWERS.number,
        settings=told(quantifying.asking),
        shard=quantifier_shard,
        connection=told(Plan.connection),
    script:
        JOB


rule gather_quantifiers:
    """Join a model's shards of one dataset."""
    input:
        record=fetched,
        dataset=DATASET,
        shards=quantifier_shards,
    output:
        answers="results/quantifiers/{model}/{dataset}.parquet",
    log:
        "logs/quantifiers/{model}/{dataset}.log",
    conda:
        ANALYSIS
    params:
        call="inference.gather:gather",
        version=quantifying.ANSWERS.number,
        settings=told(quantifying.asking),
        joins=quantifying.ANSWERS.joins,
    script:
        JOB


rule fit_humans:
    """The mixed-effects model of the human ratings."""
    input:
        ratings=RATINGS,
    output:
        reported_tables(["results/tables/quantifier_humans.csv"]),
    log:
        "logs/tables/quantifier_humans.log",
    conda:
        ANALYSIS
    params:
        call="analyses.quantifiers.humans:write_fit",
    script:
        JOB
