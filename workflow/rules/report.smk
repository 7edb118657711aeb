for analysis in [analysis for analysis in outline.analyses if analysis.inputs()]:

    rule:
        name:
            analysis.rules[0]
        input:
            **analysis.inputs(),
        output:
            reported_tables(analysis.table_files()),
        log:
            f"logs/tables/{analysis.name}.log",
        conda:
            ANALYSIS
        params:
            call="analyses.jobs:make_tables",
            settings={"analysis": analysis.name, "published": outline.published()},
        script:
            JOB

    rule:
        name:
            analysis.rules[1]
        input:
            tables=analysis.table_files(),
        output:
            reported_figures(analysis.figures()),
        log:
            f"logs/figures/{analysis.name}.log",
        conda:
            ANALYSIS
        params:
            call="analyses.jobs:draw_figures",
            settings={"analysis": analysis.name, "models": outline.models},
        script:
            JOB


rule diagnose:
    """Say in words what was found for each model, and list what was skipped."""
    input:
        results=[path for path in outline.summaries() if path.endswith(".csv")],
        sources=[path for analysis in outline.analyses for paths in analysis.inputs().values() for path in paths],
        datasets=dataset_files(outline.datasets),
    output:
        reported_tables(expand("results/tables/{name}.csv", name=["diagnosis", "skipped", "warnings"])),
    log:
        "logs/tables/diagnosis.log",
    conda:
        ANALYSIS
    params:
        call="report.diagnosis:diagnose",
        settings=told(lambda plan: {"config": plan.config}),
    script:
        JOB


rule write_report:
    """The whole study on one page."""
    input:
        results=[*rules.diagnose.output, *outline.summaries()],
        datasets=dataset_files(outline.datasets),
    output:
        output=reported("results/report.html", "page", "0. Summary", "report.html"),
    log:
        "logs/report.log",
    conda:
        ANALYSIS
    params:
        call="report.page:write_report",
        settings=told(lambda plan: {"config": plan.config}),
    script:
        JOB
