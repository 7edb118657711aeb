rule contrasts_tables:
    """Contrast each condition of the user's with its reference."""
    input:
        inputs_of(first_table("contrasts")),
    output:
        reported_tables(tables_of("contrasts")),
    log:
        "logs/tables/contrasts.log",
    conda:
        ANALYSIS
    params:
        **calling("analyses.jobs:make_tables", first_table("contrasts")),
    script:
        JOB


rule draw_contrasts:
    """Draw the contrasts."""
    input:
        inputs_of(first_figure("contrasts")),
    output:
        reported_figures(figures_of("contrasts")),
    log:
        "logs/figures/contrasts.log",
    conda:
        ANALYSIS
    params:
        **calling("analyses.jobs:draw_figures", first_figure("contrasts")),
    script:
        JOB
