rule ways_tables:
    """Compare the ways of asking pair by pair, with their cost."""
    input:
        inputs_of(first_table("ways")),
    output:
        reported_tables(tables_of("ways")),
    log:
        "logs/tables/ways.log",
    conda:
        ANALYSIS
    params:
        **calling("analyses.jobs:make_tables", first_table("ways")),
    script:
        JOB


rule draw_ways:
    """Draw what the ways of asking change."""
    input:
        inputs_of(first_figure("ways")),
    output:
        reported_figures(figures_of("ways")),
    log:
        "logs/figures/ways.log",
    conda:
        ANALYSIS
    params:
        **calling("analyses.jobs:draw_figures", first_figure("ways")),
    script:
        JOB
