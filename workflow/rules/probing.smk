from countlens.analyses.probing import plan as probing

# Memory is for a Gram matrix in float64 and a fold's part of it.
PROBE_RESOURCES = {
    "mem_mb": lambda w, attempt: attempt * round(2000 + 20 * plan.probed_samples(w.dataset) ** 2 / 1e6),
    "runtime": lambda w, attempt: 90 * attempt,
}


rule probe_layers:
    """Cross-validate a linear probe on a share of the stored layers."""
    input:
        states="results/states/{model}/{dataset}.h5",
        dataset=DATASET,
    output:
        output=r"results/probes/{model}/{dataset}/{part,\d+}.parquet",
    log:
        "logs/probes/{model}/{dataset}/{part}.log",
    conda:
        ANALYSIS
    resources:
        **PROBE_RESOURCES,
    params:
        call="analyses.probing.layers:probe_layers",
        version=probing.PROBES.number,
        settings=told(probing.settings),
        part=lambda w: (int(w.part), len(plan.probe_parts(w.model, w.dataset))),
    script:
        JOB


rule probe_controls:
    """Probe the images themselves: coarse pixels, lit area and object size."""
    input:
        dataset=DATASET,
    output:
        output="results/controls/{dataset}.parquet",
    log:
        "logs/controls/{dataset}.log",
    conda:
        ANALYSIS
    resources:
        **PROBE_RESOURCES,
    params:
        call="analyses.probing.layers:probe_controls",
        version=probing.PROBES.number,
        settings=told(probing.settings),
    script:
        JOB


rule score_probes:
    """Put probes, controls and the logit lens in one table, and find where the count is best decodable."""
    input:
        parts=told(Plan.probe_parts),
        random=told(probing.random_parts),
        controls="results/controls/{dataset}.parquet",
        states="results/states/{model}/{dataset}.h5",
        answers="results/answers/{model}/{dataset}.parquet",
        dataset=DATASET,
    output:
        multiext("results/probes/{model}/{dataset}", ".csv", ".json"),
    log:
        "logs/probes/{model}/{dataset}.log",
    conda:
        ANALYSIS
    params:
        call="analyses.probing.tables:score_probes",
    script:
        JOB
