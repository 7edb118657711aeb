rule save_head:
    """Save a model's output head and vocabulary, so that repair works from files."""
    input:
        fetched,
    output:
        "results/heads/{model}/original.safetensors",
    log:
        "logs/heads/{model}/original.log",
    priority: priority.REPAIR
    conda:
        "../../envs/models.yaml"
    threads: model_threads
    resources:
        **model_resources(0),
    params:
        settings=lambda w: model_job("save_head", settings.dtype(w.model), w.model),
    shell:
        'python "$SCRIPTS/save_head.py" --model {input:q} --settings {params.settings:q} --device {resources.device}'
        " --output {output:q} --log {log:q}"


rule record_anchors:
    """Record states on prompts that aren't about counting, where a repaired head should stay as it was."""
    input:
        model=fetched,
        dataset="results/datasets/{dataset}.parquet",
    output:
        "results/anchors/{model}/{dataset}.safetensors",
    log:
        "logs/anchors/{model}/{dataset}.log",
    priority: priority.REPAIR
    conda:
        "../../envs/models.yaml"
    threads: model_threads
    resources:
        **SHARD_RESOURCES,
    params:
        settings=lambda w: model_job("record_anchors", settings.anchors(w.model), w.model),
    shell:
        'python "$SCRIPTS/record_anchors.py" --model {input.model:q} --dataset {input.dataset:q}'
        " --settings {params.settings:q} --device {resources.device} --batch-size {resources.batch_size}"
        " --output {output:q} --log {log:q}"


rule train_rows:
    """Train the answer tokens' rows of the head on stored states."""
    input:
        original="results/heads/{model}/original.safetensors",
        states="results/states/{model}/{dataset}.h5",
        dataset="results/datasets/{dataset}.parquet",
        anchors=["results/anchors/{model}/{dataset}.safetensors"] if plan.config["repair"]["anchor_weight"] else [],
    output:
        "results/heads/{model}/{dataset}/rows-{seed}.safetensors",
    log:
        "logs/heads/{model}/{dataset}/rows-{seed}.log",
    priority: priority.REPAIR
    conda:
        "../../envs/models.yaml"
    resources:
        mem_mb=SHARD_RESOURCES["mem_mb"],
        device="cpu",
    params:
        method="rows",
        settings=lambda w: stable(settings.training(w.model, w.dataset, "rows")),
        code=fingerprint("train_head"),
    shell:
        'python "$SCRIPTS/train_head.py" --original {input.original:q} --states {input.states:q}'
        " --dataset {input.dataset:q} --anchors {input.anchors:q} --method {params.method} --seed {wildcards.seed}"
        " --settings {params.settings:q} --device {resources.device} --output {output:q} --log {log:q}"


use rule train_rows as train_full with:
    input:
        original="results/heads/{model}/original.safetensors",
        states="results/states/{model}/{dataset}.h5",
        dataset="results/datasets/{dataset}.parquet",
        anchors=[],
    output:
        "results/heads/{model}/{dataset}/full-{seed}.safetensors",
    log:
        "logs/heads/{model}/{dataset}/full-{seed}.log",
    threads: model_threads
    resources:
        **SHARD_RESOURCES,
    params:
        method="full",
        settings=lambda w: stable(settings.training(w.model, w.dataset, "full")),
        code=fingerprint("train_head"),


rule generate_repaired:
    """Generate with the trained heads on a shard of a test set, if some count takes several tokens."""
    input:
        model=fetched,
        heads=lambda w: plan.heads(w.model, w.train),
        states="results/states/{model}/{test}.h5",
        dataset="results/datasets/{test}.parquet",
    output:
        "results/generated/{model}/{train}/{test}/{shard}.parquet",
    log:
        "logs/generated/{model}/{train}/{test}/{shard}.log",
    conda:
        "../../envs/models.yaml"
    threads: model_threads
    resources:
        **SHARD_RESOURCES,
    params:
        settings=generation_settings,
        shards=lambda w: plan.n_shards(w.test),
    shell:
        'python "$SCRIPTS/generate_repaired.py" --model {input.model:q} --heads {input.heads:q}'
        " --states {input.states:q} --dataset {input.dataset:q} --settings {params.settings:q}"
        " --shard '[{wildcards.shard},{params.shards}]' --device {resources.device} --batch-size {resources.batch_size}"
        " --output {output:q} --log {log:q}"


rule read_out:
    """What each head trained on one dataset answers on a test set."""
    input:
        heads=lambda w: plan.heads(w.model, w.train),
        generated=lambda w: expand(
            rules.generate_repaired.output, shard=range(plan.n_generation_shards(w.train, w.test)), **w
        ),
        original="results/heads/{model}/original.safetensors",
        train=["results/states/{model}/{train}.h5", "results/datasets/{train}.parquet"],
        test=["results/states/{model}/{test}.h5", "results/datasets/{test}.parquet"],
    output:
        "results/readouts/{model}/{train}/{test}.parquet",
    log:
        "logs/readouts/{model}/{train}/{test}.log",
    conda:
        "../../envs/models.yaml"
    resources:
        mem_mb=SHARD_RESOURCES["mem_mb"],
        runtime=lambda w, attempt: attempt * (20 + plan.size(w.test) // 200),
    params:
        code=fingerprint("read_out"),
    script:
        "../scripts/read_out.py"


rule measure_side_effects:
    """Generate with the original and the trained heads: counts in and out of range, and other prompts."""
    input:
        model=fetched,
        heads=lambda w: plan.heads(w.model, w.train),
        dataset="results/datasets/side-effects.parquet",
    output:
        "results/side_effects/{model}/{train}.parquet",
    log:
        "logs/side_effects/{model}/{train}.log",
    priority: priority.REPAIR
    conda:
        "../../envs/models.yaml"
    threads: model_threads
    resources:
        **SHARD_RESOURCES,
    params:
        settings=lambda w: model_job("measure_side_effects", settings.questions(w.model, "side-effects"), w.model),
    shell:
        'python "$SCRIPTS/measure_side_effects.py" --model {input.model:q} --heads {input.heads:q}'
        " --dataset {input.dataset:q} --settings {params.settings:q} --device {resources.device}"
        " --batch-size {resources.batch_size} --output {output:q} --log {log:q}"
