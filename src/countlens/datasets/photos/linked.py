"""Download the photos of a benchmark that holds only links, and decide whether enough of them are left."""

from pathlib import Path

import pandas as pd

from countlens.core.errors import InputError
from countlens.core.files import write_text
from countlens.datasets.download import Link, adopt_images, download_images, refuse_transient, tally
from countlens.datasets.photos.splits import sizes
from countlens.datasets.specs import Benchmark, Downloads
from countlens.datasets.transfer import Client

_TRIAL_LINKS = 24


class LinkedPhotos:
    """The downloads of one benchmark. `name` is its name in the config, which messages refer to."""

    def __init__(self, name: str, benchmark: Benchmark, limits: Downloads, cache: Path) -> None:
        self._name = name
        self._benchmark = benchmark
        self._limits = limits
        self._client = Client(limits)
        self._images = cache / "images"
        self._report = cache / "lost_images.csv"

    def fetch(self, rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
        """The rows whose photo could be had, each with its `path`, and a note on any others.

        `rows` has the columns `id`, `split`, `label`, `count`, `image_url` and `image_sha256`.
        """
        if self._benchmark.images:
            self._adopt(Path(self._benchmark.images).expanduser(), rows)
        if len(rows) >= 10 * _TRIAL_LINKS:
            self._try_a_few(rows)
        rows = self._download(rows)
        refuse_transient(rows["outcome"], self._name, self._limits)

        is_lost = rows["path"].isna()
        kept, lost = rows[~is_lost], rows[is_lost]
        if lost.empty:
            return kept, []
        summary = f"Lost {len(lost):,} of {len(rows):,} images ({len(lost) / len(rows):.1%}; {tally(lost['reason'])})"
        self._refuse_heavy_loss(is_lost, rows["split"], summary)
        is_test = rows["split"] == "test"
        if is_test.any():
            summary += f", among them {is_lost[is_test].sum():,} of the {is_test.sum():,} test images"
        return kept, [f"{summary}, which leaves {sizes(kept)}. They are listed in {self._report.name} in the cache."]

    def _adopt(self, folder: Path, rows: pd.DataFrame) -> None:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Correct `{self._name}.images`, or remove it.")
        adopt_images(folder, set(rows["image_sha256"]), self._images)

    def _try_a_few(self, rows: pd.DataFrame) -> None:
        """Without a network, retrying every link would take half an hour to say so."""
        step = len(rows) // _TRIAL_LINKS
        trial = self._download(rows.iloc[::step])
        if trial["path"].isna().all():
            raise InputError(
                f"None of {len(trial)} trial images of {self._name} could be downloaded ({tally(trial['reason'])}). "
                f"They are listed in {self._report}. Check this machine's network, and run again."
            )

    def _download(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Add each row's `outcome`, with its `path` or its `reason`, and list the lost rows in the report."""
        links = [Link((url,), sha256) for url, sha256 in zip(rows["image_url"], rows["image_sha256"], strict=True)]
        outcomes = download_images(links, self._images, self._limits, self._client)
        rows = rows.assign(
            outcome=outcomes,
            path=[outcome.path for outcome in outcomes],
            reason=[outcome.reason for outcome in outcomes],
        )
        lost = rows.loc[rows["path"].isna(), ["id", "split", "label", "count", "image_url", "reason"]]
        write_text(self._report, lost.to_csv(index=False))
        return rows

    def _refuse_heavy_loss(self, is_lost: pd.Series, splits: pd.Series, summary: str) -> None:
        """Each split is judged by itself, since the scored one may be a small part of the whole."""
        by_split = is_lost.groupby(splits)
        worst = by_split.mean().idxmax()
        n_lost = by_split.sum()[worst]
        total = by_split.size()[worst]
        max_loss = self._benchmark.max_loss
        loss = f"{summary}, among them {n_lost:,} of the {total:,} {worst} images"
        advice = f"They are listed in {self._report}. Run again to retry only those"
        if n_lost == total:
            raise InputError(f"{loss}, which is a whole split. {advice}.")
        if n_lost / total > max_loss:
            raise InputError(
                f"{loss}, which is more than `{self._name}: max_loss` ({max_loss:g}) allows. "
                f"{advice}, or raise max_loss to go on without them."
            )
