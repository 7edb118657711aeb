rule draw_scenes:
    """Lay out and draw a set of scenes."""
    input:
        inputs_of(paths.DATASET),
    output:
        output=stored(paths.DATASET),
    log:
        "logs/datasets/{dataset}/{key}.log",
    wildcard_constraints:
        dataset=one_of(plan.config.stimuli),
    priority: scenes_priority
    conda:
        ANALYSIS
    params:
        **calling("datasets.jobs:draw_scenes", paths.DATASET),
    script:
        JOB


rule read_photos:
    """Pack a user's folder of photos, which planning has checked."""
    input:
        inputs_of(paths.DATASET),
    output:
        output=stored(paths.DATASET),
    log:
        "logs/datasets/{dataset}/{key}.log",
    wildcard_constraints:
        dataset=one_of(plan.config.photos),
    priority: SHORT
    conda:
        ANALYSIS
    params:
        **calling("datasets.jobs:read_photos", paths.DATASET),
    script:
        JOB


rule describe_photos:
    """Collect each question's boxes and the user's own columns, which no model sees."""
    input:
        inputs_of(paths.PHOTO_DETAILS),
    output:
        output=paths.PHOTO_DETAILS,
    log:
        "logs/photos/{dataset}.log",
    wildcard_constraints:
        dataset=one_of([*plan.config.photos, *plan.config.benchmarks]),
    priority: SHORT
    conda:
        ANALYSIS
    resources:
        mem_mb=4000,
    params:
        **calling("datasets.photos.details:describe_photos", paths.PHOTO_DETAILS),
    script:
        JOB


rule download_photos:
    """Download a public benchmark, resuming from results/downloads/."""
    input:
        inputs_of(paths.DATASET),
    output:
        output=stored(paths.DATASET),
    log:
        "logs/datasets/{dataset}/{key}.log",
    wildcard_constraints:
        dataset=one_of(plan.config.benchmarks),
    priority: SHORT
    localrule: True
    conda:
        ANALYSIS
    params:
        **calling("datasets.jobs:download_photos", paths.DATASET),
        limits=plan.config.downloads.model_dump(),
    script:
        JOB


rule contact_sheet:
    """Show a sample of a dataset."""
    input:
        inputs_of(paths.CONTACT_SHEET),
    output:
        reported(paths.CONTACT_SHEET, "datasets", "Datasets", "{dataset}"),
    log:
        "logs/figures/datasets/{dataset}.log",
    conda:
        ANALYSIS
    params:
        **calling("plots.datasets:draw", paths.CONTACT_SHEET),
    script:
        JOB


rule draw_settings:
    """Show one scene of each setting, as the counting paper's Figure 1 does."""
    input:
        inputs_of("results/figures/settings.png"),
    output:
        reported_figures(["settings"]),
    log:
        "logs/figures/settings.log",
    conda:
        ANALYSIS
    params:
        **calling("plots.datasets:draw", "results/figures/settings.png"),
    script:
        JOB
