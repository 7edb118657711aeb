from countlens.analyses.repair import plan as repairing
from countlens.analyses.repair.methods import METHODS

ORIGINAL = "results/heads/{model}/original.safetensors"
ANCHORS = "results/anchors/{model}/{dataset}.safetensors"
GENERATED = "results/generated/{model}/{train}/{test}/{shard}.parquet"
generated_shards, generated_shard = shards(GENERATED, repairing.generation_shards)


rule save_head:
    """Save a model's output head and vocabulary, so that repair works from files."""
    input:
        record=fetched,
    output:
        output=ORIGINAL,
    log:
        "logs/heads/{model}/original.log",
    priority: LONGEST
    conda:
        model_environment
    threads: model_threads
    resources:
        **model_resources(),
    params:
        call="analyses.repair.heads:save_original",
        version=repairing.TRAINING.number,
        settings=told(Plan.dtype),
    script:
        JOB


rule record_anchors:
    """Record states on prompts that aren't about counting, where a repaired head should stay as it was."""
    input:
        record=fetched,
        dataset=DATASET,
    output:
        output=ANCHORS,
    log:
        "logs/anchors/{model}/{dataset}.log",
    priority: LONGEST
    conda:
        model_environment
    threads: model_threads
    resources:
        **model_resources(repairing.anchor_work),
    params:
        call="analyses.repair.generation:record_anchors",
        version=repairing.TRAINING.number,
        settings=told(repairing.anchoring),
    script:
        JOB


for method, needs in METHODS.items():

    rule:
        name:
            f"train_{method}"
        input:
            original=ORIGINAL,
            states="results/states/{model}/{dataset}.h5",
            dataset=DATASET,
            anchors=[ANCHORS] if needs.anchors and plan.config["repair"]["anchor_weight"] else [],
        output:
            output=f"results/heads/{{model}}/{{dataset}}/{method}-{{seed}}.safetensors",
        log:
            f"logs/heads/{{model}}/{{dataset}}/{method}-{{seed}}.log",
        priority: LONGEST
        conda:
            MODELS
        threads: model_threads if needs.gpu else 1
        resources:
            **model_resources() | ({} if needs.gpu else {"device": "cpu"}),
        params:
            call="analyses.repair.training:train_head",
            version=repairing.TRAINING.number,
            settings=told(partial(repairing.training, method=method)),
            method=method,
        script:
            JOB


rule generate_repaired:
    """Generate with the trained heads on a shard of a test set, if some count takes several tokens."""
    input:
        record=fetched,
        trained=told(repairing.heads),
        states="results/states/{model}/{test}.h5",
        dataset="results/datasets/{test}.parquet",
    output:
        output=GENERATED,
    log:
        "logs/generated/{model}/{train}/{test}/{shard}.log",
    conda:
        model_environment
    threads: model_threads
    resources:
        **model_resources(repairing.generation_work),
    params:
        call="analyses.repair.generation:generate_shard",
        version=repairing.GENERATION.number,
        settings=told(repairing.generation),
        shard=generated_shard,
    script:
        JOB


rule read_out:
    """What each head trained on one dataset answers on a test set."""
    input:
        original=ORIGINAL,
        trained=told(repairing.heads),
        generated=generated_shards,
        train=["results/states/{model}/{train}.h5", "results/datasets/{train}.parquet"],
        test=["results/states/{model}/{test}.h5", "results/datasets/{test}.parquet"],
    output:
        output="results/readouts/{model}/{train}/{test}.parquet",
    log:
        "logs/readouts/{model}/{train}/{test}.log",
    conda:
        MODELS
    resources:
        mem_mb=model_resources()["mem_mb"],
        runtime=lambda w, attempt: attempt * (20 + plan.size(w.test) // 200),
    params:
        call="analyses.repair.readout:write_readout",
    script:
        JOB


rule measure_side_effects:
    """Generate with the original and the trained heads: counts in and out of range, and other prompts."""
    input:
        record=fetched,
        trained=told(repairing.heads),
        dataset="results/datasets/side-effects.parquet",
    output:
        output="results/side_effects/{model}/{train}.parquet",
    log:
        "logs/side_effects/{model}/{train}.log",
    priority: LONGEST
    conda:
        model_environment
    threads: model_threads
    resources:
        **model_resources(repairing.side_effect_work),
    params:
        call="analyses.repair.generation:measure_side_effects",
        version=repairing.GENERATION.number,
        settings=told(repairing.generation),
    script:
        JOB


if plan.adapted or plan.sweeps:

    include: "adapter.smk"
