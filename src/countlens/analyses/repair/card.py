"""The model card of an exported model."""

import re
from collections.abc import Mapping

import pandas as pd

from countlens.core.stamps import Stamp
from countlens.models.record import ModelRecord
from countlens.plots.templates import render_template


def model_card(head: Stamp, record: ModelRecord, tables: Mapping[str, pd.DataFrame]) -> str:
    def rows(name: str) -> list[dict[str, object]]:
        table = tables[name]
        mine = pd.concat([table[key] == head[key] for key in ("model", "train", "method", "seed")], axis=1).all(axis=1)
        return list(table[mine].to_dict("records"))

    side_effects = rows("side_effects")
    return render_template(
        "analyses/repair/card.md.j2",
        head=head,
        record=record,
        base=re.sub(
            r"[^\w./-]", "_", record.checkpoint.rstrip("/").rsplit("/", 1)[-1] if record.local else record.checkpoint
        ),
        repair=rows("repair"),
        counting=[row for row in side_effects if pd.notna(row["counts"])],
        other=[row for row in side_effects if pd.isna(row["counts"])],
    )
