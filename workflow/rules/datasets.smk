from countlens.datasets.roles import DATASETS

SCENES, FOLDERS = ("|".join(map(re.escape, plan.config[key])) or "(?!)" for key in ("stimuli", "photos"))


rule draw_scenes:
    """Lay out and draw a synthetic dataset."""
    output:
        output=DATASET,
    log:
        "logs/datasets/{dataset}.log",
    wildcard_constraints:
        dataset=SCENES,
    priority: SHORT
    conda:
        ANALYSIS
    params:
        call="datasets.jobs:draw_scenes",
        version=DATASETS.number,
        settings=told(Plan.scenes),
    script:
        JOB


rule read_photos:
    """Check and pack a user's folder: first and alone, so that a mistake shows before any model loads."""
    output:
        output=DATASET,
    log:
        "logs/datasets/{dataset}.log",
    wildcard_constraints:
        dataset=FOLDERS,
    priority: 1000
    conda:
        ANALYSIS
    threads: workflow.cores
    params:
        call="datasets.jobs:read_photos",
        version=DATASETS.number,
        settings=told(Plan.photos),
    script:
        JOB


rule describe_photos:
    """Collect each question's boxes and the user's own columns, which no model sees."""
    input:
        dataset=DATASET,
    output:
        output="results/photos/{dataset}.parquet",
    log:
        "logs/photos/{dataset}.log",
    priority: SHORT
    conda:
        ANALYSIS
    resources:
        mem_mb=4000,
    params:
        call="datasets.photos.details:describe_photos",
        settings=told(Plan.photos),
    script:
        JOB


rule download_photos:
    """Download Balanced Pixmo-Count or CountBenchQA, resuming from results/downloads/."""
    output:
        output=DATASET,
    log:
        "logs/datasets/{dataset}.log",
    wildcard_constraints:
        dataset="bpc|countbenchqa",
    localrule: True
    conda:
        ANALYSIS
    params:
        call="datasets.jobs:download_photos",
        version=DATASETS.number,
        settings=told(Plan.photos),
        limits=plan.config["downloads"],
        max_loss=plan.config["bpc"]["max_loss"],
        images=plan.config["bpc"]["images"],
    script:
        JOB


rule contact_sheet:
    """Show a sample of a dataset."""
    input:
        datasets=DATASET,
    output:
        reported("results/figures/datasets/{dataset}.png", "datasets", "Datasets", "{dataset}"),
    log:
        "logs/figures/datasets/{dataset}.log",
    conda:
        ANALYSIS
    params:
        call="plots.datasets:draw",
    script:
        JOB


use rule contact_sheet as draw_settings with:
    input:
        datasets=expand(DATASET, dataset=outline.examples),
    output:
        reported_figures(["settings"]),
    log:
        "logs/figures/settings.log",
