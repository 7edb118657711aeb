"""The documented paths of the results that several analyses share. Those of stored results are views of the store."""

from collections.abc import Iterable, Mapping

MODEL = "results/models/{model}.json"
DATASET = "results/datasets/{dataset}.parquet"
PHOTO_DETAILS = "results/photos/{dataset}.parquet"
ANSWERS = "results/answers/{model}/{dataset}.parquet"
STATES = "results/states/{model}/{dataset}.h5"
PROBE_PART = "results/probes/{model}/{dataset}/{part}.parquet"
PLACES = "results/places/{model}.parquet"
CONTACT_SHEET = "results/figures/datasets/{dataset}.png"
REPORT = "results/report.html"

RANDOM = "+random"
"""Ends the name of a model whose vision encoder has random weights."""


def model_file(model: str) -> str:
    """A model with a random encoder is loaded from the record of the real one."""
    return MODEL.format(model=model.removesuffix(RANDOM))


def dataset_file(dataset: str) -> str:
    return DATASET.format(dataset=dataset)


def dataset_files(names: Iterable[str]) -> list[str]:
    return [dataset_file(name) for name in sorted(names)]


def answers_file(model: str, dataset: str) -> str:
    return ANSWERS.format(model=model, dataset=dataset)


def states_file(model: str, dataset: str) -> str:
    return STATES.format(model=model, dataset=dataset)


def probe_parts(model: str, dataset: str) -> str:
    """As a step's input, this stands for all the parts."""
    return PROBE_PART.format(model=model, dataset=dataset, part="{part}")


def table_files(tables: Mapping[str, bool]) -> list[str]:
    """`tables` says of each whether it is also written as LaTeX."""
    files = []
    for name, with_latex in tables.items():
        files.append(f"results/tables/{name}.csv")
        if with_latex:
            files.append(f"results/tables/{name}.tex")
    return files


def figure_files(names: Iterable[str]) -> list[str]:
    return [f"results/figures/{name}.{suffix}" for name in names for suffix in ("png", "pdf", "narrow.webp")]
