"""A finished study, from Python."""

from pathlib import Path

import pandas as pd
from PIL.Image import Image

from countlens.core.errors import InputError, require_known
from countlens.core.parquet import read_parquet
from countlens.core.stamps import require_same
from countlens.datasets.file import read_files, read_rows, read_samples
from countlens.datasets.images import decode_image
from countlens.inference.states import Array, read_states
from countlens.scoring.answers import score, with_thought
from countlens.scoring.writing import read_csv


class Study:
    """The folder in which a study ran, or its results/. Nothing is written, and no model is loaded."""

    def __init__(self, folder: str | Path) -> None:
        folder = Path(folder).expanduser().absolute()
        self.results = folder if (folder / "study.json").is_file() else folder / "results"
        if not self.results.is_dir():
            raise InputError(f"{folder} holds no results/. Give the folder that the study was run in.")

    def table(self, name: str) -> pd.DataFrame:
        """One of results/tables/, such as "accuracy"."""
        return read_csv(self._file(self.results / "tables", name.removesuffix(".csv"), ".csv", "table"))

    def answers(self, model: str, dataset: str) -> pd.DataFrame:
        """A row for each question and prompt, of all splits, with `predicted`, `correct` and the dataset's columns."""
        answers, stamp = read_parquet(path := self._of("answers", model, dataset, ".parquet"))
        samples, about = read_samples(source := self._dataset(dataset))
        require_same({path: stamp, source: about}, "content")
        samples = samples.drop(columns="question", errors="ignore").assign(file=read_files(source))
        return score(with_thought(answers, stamp).merge(samples, on="id", validate="many_to_one"))

    def states(self, model: str, dataset: str, representation: str, layer: int) -> Array:
        """[samples, width], in the order of `answers(model, dataset)["id"].unique()`. Enc has the one layer 0."""
        with read_states(path := self._of("states", model, dataset, ".h5")) as stored:
            require_same(
                {path: stored.stamp, self._dataset(dataset): read_samples(self._dataset(dataset))[1]}, "content"
            )
            if not (known := stored.representations()):
                raise InputError(
                    f"{path} holds no layers. Add {dataset} to `probes.datasets`, or set its `probe: true`."
                )
            require_known(str(path), [representation], dict.fromkeys(name for name, _ in known), "representation")
            if layer not in (layers := [number for name, number in known if name == representation]):
                raise InputError(f"{path}: {representation} has the layers {layers[0]} to {layers[-1]}, not {layer}.")
            return stored.features(representation, layer)

    def image(self, dataset: str, id: str | int) -> Image:
        """As a model gets it: upright, in RGB."""
        ids = list(read_samples(path := self._dataset(dataset))[0]["id"])
        if str(id) not in ids:
            raise InputError(
                f"{path} has no id {id!r}. Take one from the `id` column of its answers, such as {ids[0]!r}."
            )
        return decode_image(next(read_rows(path, [ids.index(str(id))]))["image"]["bytes"])

    def _dataset(self, name: str) -> Path:
        return self._file(self.results / "datasets", name, ".parquet", "dataset")

    def _of(self, kind: str, model: str, dataset: str, suffix: str) -> Path:
        return self._file(self._file(self.results / kind, model, "", "name of a model"), dataset, suffix, "dataset")

    @staticmethod
    def _file(folder: Path, name: str, suffix: str, what: str) -> Path:
        known = [path.name.removesuffix(suffix) for path in sorted(folder.glob(f"[!.]*{suffix}"))]
        require_known(str(folder), [name], known, what)
        return folder / f"{name}{suffix}"
