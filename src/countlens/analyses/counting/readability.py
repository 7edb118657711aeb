"""How many answers were cut off, gave no count, or read differently under the paper's rule."""

import json
from collections.abc import Iterator, Mapping

import pandas as pd

from countlens.core.stamps import Stamp
from countlens.scoring.metrics import RUN, Row, table_by

_EXAMPLES = 3


def readability_table(
    scored: pd.DataFrame, as_paper: pd.DataFrame, stamps: Mapping[tuple[str, str], Stamp]
) -> pd.DataFrame:
    """`as_paper` has the same rows, read by the first number."""
    answers = scored.reindex(
        columns=[*RUN, "raw", "parsed", "cut_off", "sampled", "served_model", "finish_reason"]
    ).astype({"cut_off": float})
    answers["differs"] = scored["predicted"].fillna(-1) != as_paper["predicted"].fillna(-1)

    def rows(run: pd.DataFrame) -> Iterator[Row]:
        stamp = stamps[run["model"].iloc[0], run["dataset"].iloc[0]]
        yield {
            "n": len(run),
            "cut_off": 100 * run["cut_off"].mean(skipna=False),
            "unread": 100 * (~run["parsed"]).mean(),
            "rules_disagree": run["differs"].sum(),
            "max_new_tokens": stamp["settings"].get("max_new_tokens"),
            "examples": _examples(run["raw"][~run["parsed"]], run["raw"][run["cut_off"] == 1]),
            "set_aside": ", ".join(stamp.get("set_aside", {})),
            "server": "; ".join(_of_the_server(run)),
        }

    table = table_by(answers, RUN, "n cut_off unread rules_disagree max_new_tokens examples set_aside server", rows)
    return table.astype({"max_new_tokens": "Int64"})


def _of_the_server(run: pd.DataFrame) -> Iterator[str]:
    if sampled := run["sampled"].eq(True).sum():
        yield f"{sampled} answers were sampled, not greedy, so another run would differ"
    if len(names := sorted(run["served_model"].dropna().unique())) > 1:
        yield f"the answers came from several models, {' and '.join(map(json.dumps, names))}"
    if filtered := run["finish_reason"].eq("content_filter").sum():
        yield f"a content filter withheld {filtered} answers, which count as wrong"


def _examples(*texts: pd.Series) -> str:
    """The commonest, quoted so that no control character reaches the terminal."""
    commonest = dict.fromkeys(raw for some in texts for raw in some.value_counts().index[:_EXAMPLES])
    return ", ".join(
        json.dumps(raw if len(raw) < 80 else f"{raw[:35]} ... {raw[-35:]}") for raw in list(commonest)[:_EXAMPLES]
    )
