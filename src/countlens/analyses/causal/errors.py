"""What became of the count in wrong answers, by the probes that held each scene's layout out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from countlens.analyses.causal.verdict import CAUSES
from countlens.scoring import intervals
from countlens.scoring.certainty import is_clear
from countlens.scoring.metrics import Row

_LEAST_DROP = 20  # Points. The best of many probes is chosen for each layer, and smaller steps may be its luck.


@dataclass(frozen=True)
class Readings:
    scenes: pd.DataFrame  # `group`, `truth` and `correct`, of those that were probed
    probes: dict[tuple[str, int], NDArray[np.bool_]]  # For a representation and a layer, where the probe is right

    @classmethod
    def of(cls, scenes: pd.DataFrame, probes: pd.DataFrame) -> "Readings":
        probes = probes[(probes["split"] == "layout") & (probes["scaling"] == probes["scaling"].min())]
        used = probes["correct"].iloc[0] >= 0
        rows = probes.itertuples()
        return cls(scenes[used], {(row.representation, row.layer): row.correct[used] == 1 for row in rows})

    @property
    def ends(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Where the count is read by the best probe on the image's tokens, and from the last answer position."""
        of_image = (probe for (name, _), probe in self.probes.items() if name in ("Enc", "V_mean", "V_last"))
        return max(of_image, key=np.mean), self.probes["Answer", max(layer for _, layer in self.probes)]

    def causes(self) -> pd.Series:
        seen, held = self.ends
        return pd.Series(np.where(held, CAUSES[2], np.where(seen, CAUSES[1], CAUSES[0])), self.scenes.index)

    def shares(self) -> Iterator[Row]:
        """In right answers the count got through, so there the first two causes are the probes' own error."""
        for correct, part in self.scenes.assign(cause=self.causes()).groupby("correct"):
            about = {"answers": "right" if correct else "wrong", "n": len(part), "groups": part["group"].nunique()}
            for cause in CAUSES:
                found = intervals.accuracy(part["cause"] == cause, part["group"])
                yield about | {"cause": cause, "share": found.value, **found._asdict()}

    def summary(self) -> Row:
        groups, truth = self.scenes["group"], self.scenes["truth"]
        blind = (truth == truth.mode().min()).to_numpy()
        works = any(self._clearly_more(probe, blind, groups) for probe in self.ends)
        return {"probes_work": works, **self._leading_cause(), **self._loss()}

    def _leading_cause(self) -> Row:
        wrong = ~self.scenes["correct"]
        if not wrong.any():
            return {}
        causes = self.causes()[wrong]
        first, second, _ = sorted(CAUSES, key=lambda cause: -(causes == cause).sum())
        clear = self._clearly_more(causes == first, causes == second, self.scenes["group"][wrong])
        return {"cause": first, "cause_is_clear": clear}

    def _loss(self) -> Row:
        """The layer from which on no probe comes near the best before it."""
        ahead: dict[int, NDArray[np.bool_]] = {}
        best = np.zeros(len(self.scenes), bool)
        for (_, layer), probe in sorted(self.probes.items(), key=lambda item: -item[0][1]):
            ahead[layer] = best = max(best, probe, key=np.mean)
        layer = max(range(1, len(ahead)), key=lambda layer: ahead[layer - 1].mean() - ahead[layer].mean())
        before, after = (100 * ahead[at].mean() for at in (layer - 1, layer))
        if before - after >= _LEAST_DROP and self._clearly_more(ahead[layer - 1], ahead[layer], self.scenes["group"]):
            return {"loss_layer": layer, "loss_before": before, "loss_after": after}
        return {}

    @staticmethod
    def _clearly_more(first: NDArray[np.bool_], second: NDArray[np.bool_], groups: pd.Series) -> bool:
        found = intervals.difference(first, groups, second, groups)
        return bool(found.value > 0 and is_clear(found._asdict() | {"groups": groups.nunique()}))
