# Rules that feed a model launch their script with `shell:`, since `script:` reruns when its file is merely touched.


rule draw_scenes:
    """Lay out and draw a synthetic dataset."""
    output:
        "results/datasets/{dataset}.parquet",
    log:
        "logs/datasets/{dataset}.log",
    wildcard_constraints:
        dataset=plan.patterns()["scenes"],
    priority: priority.SHORT
    conda:
        "../../envs/analysis.yaml"
    params:
        settings=lambda w: stable(plan.config["stimuli"][w.dataset]),
        code=fingerprint("draw_scenes"),
    shell:
        'python "$SCRIPTS/draw_scenes.py" --settings {params.settings:q} --output {output:q} --log {log:q}'


rule read_photos:
    """Check a user's folder of photographs, and pack it."""
    output:
        "results/datasets/{dataset}.parquet",
    log:
        "logs/datasets/{dataset}.log",
    wildcard_constraints:
        dataset=plan.patterns()["folders"],
    # First and alone, so that a mistake in the folder shows before any model loads.
    priority: priority.CHECK
    conda:
        "../../envs/analysis.yaml"
    threads: workflow.cores
    params:
        settings=lambda w: stable(settings.photos(w.dataset)),
        code=fingerprint("read_photos"),
    shell:
        'python "$SCRIPTS/read_photos.py" --settings {params.settings:q} --output {output:q} --log {log:q}'


rule download_photos:
    """Download Balanced Pixmo-Count or CountBenchQA, resuming from results/downloads/."""
    output:
        "results/datasets/{dataset}.parquet",
    log:
        "logs/datasets/{dataset}.log",
    wildcard_constraints:
        dataset="bpc|countbenchqa",
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    resources:
        limits=stable(plan.config["downloads"] | {"max_loss": plan.config["bpc"]["max_loss"]}),
    params:
        settings=lambda w: stable(settings.photos(w.dataset)),
        code=fingerprint("download_photos"),
    shell:
        'python "$SCRIPTS/download_photos.py" --settings {params.settings:q} --limits {resources.limits:q}'
        " --output {output:q} --log {log:q}"
