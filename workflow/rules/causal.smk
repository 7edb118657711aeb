from countlens.analyses.causal import plan as causal

CAUSAL_SHARD = "results/shards/causal/{model}/{shard}.parquet"
causal_shards, causal_shard = shards(CAUSAL_SHARD, causal.n_shards)


rule intervene:
    """Move states between scenes that differ by one object, steer wrong answers, and see whether the answer follows."""
    input:
        record=fetched,
        dataset="results/datasets/baseline.parquet",
        states="results/states/{model}/baseline.h5",
    output:
        output=temp(CAUSAL_SHARD),
    log:
        "logs/causal/{model}/{shard}.log",
    priority: LONG
    conda:
        model_environment
    threads: model_threads
    resources:
        **model_resources(causal.shard_work),
    params:
        call="analyses.causal.interventions:intervene",
        version=causal.INTERVENTIONS.number,
        settings=told(causal.settings),
        shard=causal_shard,
    script:
        JOB


rule gather_interventions:
    """Join a model's shards."""
    input:
        record=fetched,
        dataset="results/datasets/baseline.parquet",
        shards=causal_shards,
    output:
        output="results/causal/{model}/interventions.parquet",
    log:
        "logs/causal/{model}.log",
    conda:
        ANALYSIS
    params:
        call="analyses.causal.pairs:gather_pairs",
        version=causal.INTERVENTIONS.number,
        settings=told(causal.settings),
    script:
        JOB
