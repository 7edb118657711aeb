"""A finished study, from Python."""

from pathlib import Path

import pandas as pd
from PIL.Image import Image

from countlens.analyses.paths import RANDOM
from countlens.core.errors import InputError, require_known
from countlens.core.parquet import read_parquet
from countlens.core.stamps import read_stamp, require_same
from countlens.datasets.file import DatasetStamp, read_files, read_samples, stream_samples
from countlens.datasets.images import decode_image
from countlens.datasets.roles import BASELINE, NOT_TESTS, RECOGNITION
from countlens.inference.specs import RunStamp
from countlens.inference.states import Array, read_states
from countlens.scoring.answers import OWN_QUESTION, score, with_thought
from countlens.scoring.writing import read_csv


class Study:
    """Reads the results of a study. Nothing is written, and no model is loaded.

    `folder` is the folder in which the study ran, or its results/.

    >>> study = Study("my-study")
    >>> study.table("accuracy")
    >>> study.answers("clip", "baseline").query("not correct")
    """

    def __init__(self, folder: str | Path) -> None:
        folder = Path(folder).expanduser().absolute()
        self.results = folder if (folder / "study.json").is_file() else folder / "results"
        if not self.results.is_dir():
            raise InputError(f"{folder} holds no results/. Give the folder that the study was run in.")

    def tables(self) -> list[str]:
        """The names that `table` takes."""
        return sorted(path.stem for path in (self.results / "tables").glob("[!.]*.csv"))

    def evaluated(self) -> list[tuple[str, str]]:
        """Each (model, dataset) that has answers to counting questions. The baseline and the other tests come first."""
        files = [file for file in (self.results / "answers").glob("[!.]*/[!.]*.parquet") if file.is_file()]
        pairs = {(file.parent.name, file.stem) for file in files if not file.parent.name.endswith(RANDOM)}
        if "accuracy" in self.tables():  # The files of an earlier config may still lie there.
            accuracy = self.table("accuracy")
            pairs &= set(zip(accuracy["model"], accuracy["dataset"], strict=True))
        counting = [(model, dataset) for model, dataset in pairs if dataset != RECOGNITION]
        return sorted(counting, key=lambda pair: (pair[1] != BASELINE, pair[1] in NOT_TESTS, pair))

    def layers(self, model: str, dataset: str) -> list[tuple[str, int]]:
        """Each (representation, layer) that `states` takes. Empty where the study keeps none."""
        path = self.results / "states" / model / f"{dataset}.h5"
        if not path.is_file():
            return []
        with read_states(path) as states:
            return states.representations()

    def table(self, name: str) -> pd.DataFrame:
        """One of results/tables/, such as "accuracy"."""
        return read_csv(_existing(self.results / "tables", name.removesuffix(".csv"), ".csv", "table"))

    def answers(self, model: str, dataset: str) -> pd.DataFrame:
        """A row for each question and prompt, of all splits, with `predicted`, `correct` and the dataset's columns."""
        answers_path = self._model_file("answers", model, dataset, ".parquet")
        answers, stamp = read_parquet(answers_path, RunStamp)
        dataset_path = self._dataset_file(dataset)
        samples, dataset_stamp = read_samples(dataset_path)
        require_same({answers_path: stamp, dataset_path: dataset_stamp}, "content")

        # The answers have a `question` of their own: the whole prompt as it was asked.
        samples = samples.rename(columns={"question": OWN_QUESTION}).assign(file=read_files(dataset_path))
        return score(with_thought(answers, stamp).merge(samples, on="id", validate="many_to_one"))

    def states(self, model: str, dataset: str, representation: str, layer: int) -> Array:
        """[samples, width], in the order of `answers(model, dataset)["id"].unique()`. Enc has the one layer 0."""
        path = self._model_file("states", model, dataset, ".h5")
        dataset_path = self._dataset_file(dataset)
        with read_states(path) as states:
            require_same({path: states.stamp, dataset_path: read_stamp(dataset_path, DatasetStamp)}, "content")
            _require_layer(path, states.representations(), representation, layer)
            return states.features(representation, layer)

    def image(self, dataset: str, id: str | int) -> Image:
        """As a model gets it: upright, in RGB."""
        path = self._dataset_file(dataset)
        samples, _ = read_samples(path)
        ids = list(samples["id"])
        if str(id) not in ids:
            raise InputError(
                f"{path} has no id {id!r}. Take one from the `id` column of its answers, such as {ids[0]!r}."
            )
        (sample,) = stream_samples(path, [ids.index(str(id))])
        return decode_image(sample.image)

    def _dataset_file(self, dataset: str) -> Path:
        return _existing(self.results / "datasets", dataset, ".parquet", "dataset")

    def _model_file(self, folder: str, model: str, dataset: str, suffix: str) -> Path:
        model_folder = _existing(self.results / folder, model, "", "name of a model")
        return _existing(model_folder, dataset, suffix, "dataset")


def _existing(folder: Path, name: str, suffix: str, what: str) -> Path:
    """The path of `name` in `folder`. If there is none, the error lists the names that there are."""
    known = [path.name.removesuffix(suffix) for path in sorted(folder.glob(f"[!.]*{suffix}"))]
    require_known(str(folder), [name], known, what)
    return folder / f"{name}{suffix}"


def _require_layer(path: Path, stored: list[tuple[str, int]], representation: str, layer: int) -> None:
    """`stored` has each (representation, layer) of the states at `path`."""
    if not stored:
        raise InputError(f"{path} holds no layers. Add {path.stem} to `probes.datasets`, or set its `probe: true`.")
    require_known(str(path), [representation], dict.fromkeys(name for name, _ in stored), "representation")
    layers = [number for name, number in stored if name == representation]
    if layer not in layers:
        raise InputError(f"{path}: {representation} has the layers {layers[0]} to {layers[-1]}, not {layer}.")
