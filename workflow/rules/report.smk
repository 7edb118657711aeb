rule contact_sheet:
    """Show a sample of a dataset."""
    input:
        "results/datasets/{dataset}.parquet",
    output:
        reported("results/figures/datasets/{dataset}.png", "datasets", "Datasets", "{dataset}"),
    log:
        "logs/figures/datasets/{dataset}.log",
    conda:
        "../../envs/analysis.yaml"
    params:
        code=fingerprint("draw_datasets"),
    script:
        "../scripts/draw_datasets.py"


use rule contact_sheet as draw_settings with:
    input:
        expand("results/datasets/{name}.parquet", name=plan.example_settings),
    output:
        reported_figures(["settings"]),
    log:
        "logs/figures/settings.log",


rule draw_layers:
    """The layer-wise figure of one model on one dataset."""
    input:
        table="results/probes/{model}/{dataset}.csv",
        summary="results/probes/{model}/{dataset}.json",
    output:
        reported_figures(["layers/{model}/{dataset}"]),
    log:
        "logs/figures/layers/{model}/{dataset}.log",
    conda:
        "../../envs/analysis.yaml"
    params:
        code=fingerprint("draw_layers"),
    script:
        "../scripts/draw_layers.py"


for stage, (tables, figures) in outputs.drawn_from_tables(plan).items():

    rule:
        name:
            f"draw_{stage}"
        input:
            outputs.table_files(tables),
        output:
            reported_figures(figures),
        log:
            f"logs/figures/{stage}.log",
        conda:
            "../../envs/analysis.yaml"
        params:
            stage=stage,
            models=plan.all_models,
            code=fingerprint("draw_figures", f"report.{stage}_figures"),
        script:
            "../scripts/draw_figures.py"


rule diagnose:
    """Say in words what was found for each model, and list what was skipped."""
    input:
        tables=[path for name in ("evaluate", "repair", "quantifiers") for path in TARGETS[name] if ".csv" in path],
        probes=["results/probes/{}/{}.json".format(*case) for case in sorted(plan.probed)],
        readouts=rules.repair_tables.input.readouts,
        datasets=expand("results/datasets/{name}.parquet", name=plan.all_datasets),
    output:
        reported_tables({"diagnosis": False, "skipped": False}),
    log:
        "logs/tables/diagnosis.log",
    conda:
        "../../envs/analysis.yaml"
    params:
        models=plan.all_models,
        left_out=plan.left_out,
        code=fingerprint("diagnose"),
    script:
        "../scripts/diagnose.py"


rule write_report:
    """The whole study on one page."""
    input:
        results=[*rules.diagnose.output, *(path for name in TARGETS if name != "fetch" for path in TARGETS[name])],
        answers=[*rules.counting_tables.input.answers, *rules.quantifier_tables.input.answers],
        datasets=rules.diagnose.input.datasets,
        sheets=outputs.contact_sheets(plan.all_datasets),
        template=ROOT / "src/countlens/report/page.html.j2",
        captions=sorted(ROOT.glob("workflow/report/*.rst")),
    output:
        reported("results/report.html", "page", "0. Summary", "report.html"),
    log:
        "logs/report.log",
    conda:
        "../../envs/analysis.yaml"
    params:
        config=lambda w: stable(plan.config),
        models=plan.all_models,
        code=fingerprint("write_report"),
    script:
        "../scripts/write_report.py"
