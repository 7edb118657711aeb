rule probe_layers:
    """Cross-validate a linear probe on a share of the stored layers."""
    input:
        states="results/states/{model}/{dataset}.h5",
        dataset="results/datasets/{dataset}.parquet",
    output:
        "results/probes/{model}/{dataset}/{part}.parquet",
    log:
        "logs/probes/{model}/{dataset}/{part}.log",
    conda:
        "../../envs/analysis.yaml"
    resources:
        mem_mb=probe_memory,
        runtime=lambda w, attempt: 90 * attempt,
    params:
        settings=lambda w: stable(settings.probes()),
        parts=lambda w: plan.n_probe_parts(w.model, w.dataset),
        code=fingerprint("probe_layers"),
    script:
        "../scripts/probe_layers.py"


rule probe_controls:
    """Probe the images themselves: coarse pixels, lit area and object size."""
    input:
        "results/datasets/{dataset}.parquet",
    output:
        "results/controls/{dataset}.parquet",
    log:
        "logs/controls/{dataset}.log",
    conda:
        "../../envs/analysis.yaml"
    resources:
        mem_mb=probe_memory,
        runtime=lambda w, attempt: 90 * attempt,
    params:
        settings=lambda w: stable(settings.probes()),
        code=fingerprint("probe_controls"),
    script:
        "../scripts/probe_controls.py"


rule score_probes:
    """Put probes, controls and the logit lens in one table, and find where the count is best decodable."""
    input:
        parts=lambda w: probe_parts(w.model, w.dataset),
        random=lambda w: probe_parts(w.model + RANDOM, w.dataset) * plan.config["probes"]["random_encoder"],
        controls="results/controls/{dataset}.parquet",
        states="results/states/{model}/{dataset}.h5",
        answers="results/answers/{model}/{dataset}.parquet",
        dataset="results/datasets/{dataset}.parquet",
    output:
        table="results/probes/{model}/{dataset}.csv",
        summary="results/probes/{model}/{dataset}.json",
    log:
        "logs/probes/{model}/{dataset}.log",
    conda:
        "../../envs/analysis.yaml"
    params:
        code=fingerprint("score_probes"),
    script:
        "../scripts/score_probes.py"
