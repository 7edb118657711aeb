rule checkpoints_tables:
    """Score each checkpoint of a training run on the same questions."""
    input:
        inputs_of(first_table("checkpoints")),
    output:
        reported_tables(tables_of("checkpoints")),
    log:
        "logs/tables/checkpoints.log",
    conda:
        ANALYSIS
    params:
        **calling("analyses.checkpoints.tables:write", first_table("checkpoints")),
        runs=outline.analysis("checkpoints").runs(),
    script:
        JOB


rule draw_checkpoints:
    """Draw accuracy and error over the steps of each training run."""
    input:
        inputs_of(first_figure("checkpoints")),
    output:
        reported_figures(figures_of("checkpoints")),
    log:
        "logs/figures/checkpoints.log",
    conda:
        ANALYSIS
    params:
        **calling("analyses.jobs:draw_figures", first_figure("checkpoints")),
    script:
        JOB
