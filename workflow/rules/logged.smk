# Both rules make a file of answers, and `read_log` applies only to logged models.
ruleorder: read_log > gather


rule read_log:
    """Match another tool's answers with a dataset's questions. It runs before any model, so a mismatch shows early."""
    input:
        inputs_of(paths.ANSWERS),
    output:
        output=stored(paths.ANSWERS),
    log:
        "logs/read_log/{model}/{dataset}/{key}.log",
    wildcard_constraints:
        model=one_of(name for name, entry in plan.config.catalog.items() if entry.model_kind.logged),
    priority: SHORT
    localrule: True
    conda:
        ANALYSIS
    params:
        **calling("scoring.logs.model:write_answers", paths.ANSWERS),
    script:
        JOB
