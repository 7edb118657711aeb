from countlens.analyses.plan import ADAPTED
from countlens.analyses.repair.methods.adapter import plan as adapting

ADAPTER_FOLDER = f"results/adapters/{{model,[^/+]+}}/{adapting.PRACTICE}/{{seed}}"
CUTS = "results/anchors/photos.parquet"


rule draw_practice:
    """Draw the scenes that an adapter learns counting from."""
    output:
        output=dataset_files([adapting.PRACTICE])[0],
    log:
        "logs/datasets/practice.log",
    priority: SHORT
    conda:
        ANALYSIS
    params:
        call="datasets.scenes.practice:draw_practice",
        version=adapting.ADAPTERS.number,
        settings=told(adapting.practice),
    script:
        JOB


rule cut_photos:
    """Cut up the libraries' sample photographs, on which an adapter is held still."""
    output:
        output=CUTS,
    log:
        "logs/anchors/photos.log",
    priority: SHORT
    conda:
        ANALYSIS
    params:
        call="datasets.photos.samples:cut_samples",
        version=adapting.ADAPTERS.number,
        settings=told(adapting.cuts),
    script:
        JOB


rule sweep_places:
    """Train small adapters of equal size in several places, and try each on the validation scenes."""
    input:
        record=fetched,
        datasets=adapting.training_files(plan),
        cuts=CUTS,
    output:
        output="results/places/{model,[^/+]+}.parquet",
    log:
        "logs/places/{model}.log",
    priority: LONGEST
    conda:
        model_environment
    threads: workflow.cores
    resources:
        **model_resources(adapting.sweep_work),
    params:
        call="analyses.repair.methods.adapter.sweep:sweep_places",
        version=adapting.ADAPTERS.number,
        settings=told(adapting.sweep),
    script:
        JOB


rule train_adapter:
    """Train a LoRA adapter. With its base it is a model, which the other rules take like any other."""
    input:
        record=fetched,
        datasets=adapting.training_files(plan),
        cuts=CUTS,
        places=told(adapting.chosen_from),
    output:
        weights=f"{ADAPTER_FOLDER}/adapter_model.safetensors",
        config=f"{ADAPTER_FOLDER}/adapter_config.json",
        repaired=f"results/models/{{model,[^/+]+}}{ADAPTED}{{seed}}.json",
    log:
        "logs/adapters/{model}/{seed}.log",
    priority: LONGEST
    conda:
        model_environment
    threads: workflow.cores
    resources:
        **model_resources(adapting.training_work),
    params:
        call="analyses.repair.methods.adapter.training:train_adapter",
        version=adapting.ADAPTERS.number,
        settings=told(adapting.training),
    script:
        JOB


rule answer_other_tasks:
    """What an adapted model, or its base, says to counts outside the baseline's and to the blind set."""
    input:
        record=fetched,
        dataset="results/datasets/side-effects.parquet",
        photos=adapting.blind_files(plan),
    output:
        output="results/other_tasks/{model}.parquet",
    log:
        "logs/other_tasks/{model}.log",
    priority: LONG
    conda:
        model_environment
    threads: model_threads
    resources:
        **model_resources(repairing.side_effect_work),
    params:
        call="analyses.repair.generation:answer_other_tasks",
        version=adapting.ADAPTERS.number,
        settings=told(repairing.generation),
    script:
        JOB
