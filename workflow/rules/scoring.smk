rule counting_tables:
    """Parse all answers, and make the tables of how well the models count."""
    input:
        answers=[f"results/answers/{model}/{dataset}.parquet" for model, dataset in sorted(plan.evaluated)],
        datasets=expand("results/datasets/{name}.parquet", name=sorted(plan.datasets)),
    output:
        reported_tables(outputs.COUNTING_TABLES),
    log:
        "logs/tables/counting.log",
    conda:
        "../../envs/analysis.yaml"
    params:
        published=lambda w: stable(settings.published()),
        code=fingerprint("counting_tables"),
    script:
        "../scripts/counting_tables.py"


rule probe_tables:
    """Put our probes beside the paper's."""
    input:
        [f"results/probes/{model}/{dataset}.csv" for model, dataset in sorted(plan.probed)],
    output:
        reported_tables({"published_probes": False}),
    log:
        "logs/tables/probes.log",
    conda:
        "../../envs/analysis.yaml"
    params:
        published=lambda w: stable(settings.published()),
        code=fingerprint("probe_tables"),
    script:
        "../scripts/probe_tables.py"


rule repair_tables:
    """Compare each head with the original, and with the baselines that need no training."""
    input:
        readouts=["results/readouts/{}/{}/{}.parquet".format(*case) for case in sorted(plan.tested)],
        answers=sorted({f"results/answers/{model}/{test}.parquet" for model, _, test in plan.tested}),
        side_effects=["results/side_effects/{}/{}.parquet".format(*case) for case in sorted(plan.trained)],
        heads=[head for case in sorted(plan.trained) for head in plan.heads(*case)],
        datasets=expand("results/datasets/{name}.parquet", name=sorted([*plan.datasets, "side-effects"])),
    output:
        reported_tables(outputs.REPAIR_TABLES),
    log:
        "logs/tables/repair.log",
    conda:
        "../../envs/analysis.yaml"
    params:
        published=lambda w: stable(settings.published()),
        code=fingerprint("repair_tables"),
    script:
        "../scripts/repair_tables.py"


rule quantifier_tables:
    """Score the quantifier answers, against people where there are ratings."""
    input:
        answers=expand(
            "results/quantifiers/{model}/{name}.parquet",
            model=sorted(plan.quantifier_models),
            name=sorted(plan.quantifier_datasets),
        ),
        datasets=expand("results/datasets/{name}.parquet", name=sorted(plan.quantifier_datasets)),
        ratings=["results/quantifiers/ratings.parquet"] * plan.uses_ratings,
    output:
        reported_tables(outputs.QUANTIFIER_TABLES),
    log:
        "logs/tables/quantifiers.log",
    conda:
        "../../envs/analysis.yaml"
    params:
        published=lambda w: stable(settings.published()),
        code=fingerprint("quantifier_tables"),
    script:
        "../scripts/quantifier_tables.py"
