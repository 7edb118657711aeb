"""What the original head, the trained ones and two cheap baselines answer on a test set."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from countlens.analyses.repair.examples import Examples
from countlens.analyses.repair.heads import OriginalHead, TrainedHead
from countlens.analyses.repair.plan import GENERATION
from countlens.core.errors import InputError
from countlens.core.parquet import read_stamp, write_parquet
from countlens.core.stamps import Stamp, require_same
from countlens.inference.gather import join_tables
from countlens.scoring.answers import with_thought

ORIGINAL = "original"
COLUMNS = ["id", "method", "seed", "raw"]


def tested(samples: pd.DataFrame, dataset: Path, trained_on: str) -> pd.Series:
    """A head's own dataset is tested on its test split; another as it is scored everywhere."""
    split = "test" if dataset.stem == trained_on else read_stamp(dataset).get("scored_split")
    return samples["split"] == split if split else pd.Series(True, samples.index)


def write_readout(
    original: Path, trained: list[Path], train: list[Path], test: list[Path], generated: list[Path], output: Path
) -> None:
    write_parquet(output, *read_out(original, trained, train, test, generated))


def read_out(
    original: Path, trained: Sequence[Path], train: Sequence[Path], test: Sequence[Path], generated: Sequence[Path]
) -> tuple[pd.DataFrame, Stamp]:
    """`train` and `test` are (states, dataset). Where counts take several tokens, the answers are `generated`'s."""
    head = OriginalHead.read(original)
    heads = [TrainedHead.read(path) for path in trained]
    examples, samples, states_stamp = Examples.read(*test)
    require_same({original: head.stamp, test[0]: states_stamp}, "revision")
    stamp = {key: states_stamp[key] for key in ("model", "revision", "dtype", "prompt", "content")}
    stamp |= {"train": train[1].stem, "test": test[1].stem}
    chosen = tested(samples, test[1], train[1].stem)
    if reason := heads[0].stamp.get("skipped") or (None if chosen.any() else "there is no test split"):
        return pd.DataFrame(columns=COLUMNS), stamp | {"skipped": reason}
    for one in heads:
        one.require_base(head.stamp["revision"], head.stamp["base_head"])

    examples = examples.of(chosen)
    if heads[0].stamp["multi_token"] or examples.multi_token:
        if not generated:
            raise InputError(f"{test[1]} has counts of several tokens, but no generated answers were given.")
        answers, generated_stamp = join_tables(generated, GENERATION.joins)
        require_same({generated[0]: generated_stamp, test[0]: states_stamp}, "revision", "content")
        answers = answers.merge(
            pd.DataFrame([{"method": ORIGINAL, "seed": 0}, *(one.stamp for one in heads)])[COLUMNS[1:3]]
        )
        if sorted(answers.loc[answers["method"] == ORIGINAL, "id"]) != sorted(samples.loc[chosen, "id"]):
            raise InputError(f"The shards in {generated[0].parent} don't add up. Delete them and run again.")
        return with_thought(answers, generated_stamp), stamp | {"readout": "generation"}

    examples = examples.at_answer()
    learned, train_samples, _ = Examples.read(*train)
    seen, offsets = _fit_bias(head, learned.of(train_samples["split"] == "train").at_answer())
    offered = _offered_tokens(head, samples[chosen]) if stamp["prompt"] == "closed" else []
    valid = torch.tensor(offered) if offered else seen
    heads = [replace(one, rows=one.rows.float()) for one in heads]
    tokens: dict[tuple[str, int], list[Tensor]] = {}
    for states, logits in head.chunks(examples.state):
        logits = logits.to(head.weight.dtype)  # The model's rounding decides its ties.
        picks = {(ORIGINAL, 0): logits.argmax(1)}
        picks |= {(one.stamp["method"], one.stamp["seed"]): one.logits(states, logits).argmax(1) for one in heads}
        picks["restricted", 0] = valid[logits[:, valid].argmax(1)]
        picks["bias", 0] = seen[(head.cap(logits[:, seen].float()) + offsets).argmax(1)]
        for key, pick in picks.items():
            tokens.setdefault(key, []).append(pick)
    ids = samples["id"].to_numpy()[examples.sample.numpy()]
    frames = [
        pd.DataFrame(
            {"id": ids, "method": method, "seed": seed, "raw": [head.vocabulary[t] for t in torch.cat(picks).tolist()]}
        )
        for (method, seed), picks in tokens.items()
    ]
    return pd.concat(frames, ignore_index=True), stamp | {"readout": "answer position"}


def _offered_tokens(head: OriginalHead, samples: pd.DataFrame) -> list[int]:
    """The counts that the questions list. The test's true counts must play no part."""
    offered = set(samples["options"].explode().dropna()) if "options" in samples else set()
    return sorted(token for digit, token in enumerate(head.stamp["digit_tokens"]) if digit in offered)


def _fit_bias(head: OriginalHead, train: Examples) -> tuple[Tensor, Tensor]:
    """An offset for each count's logit, by maximum likelihood: all that a mere preference for some digits needs."""
    tokens, targets = train.token.unique(return_inverse=True)
    logits = head.cap(train.state @ head.weight[tokens].float().T + head.bias[tokens].float())
    offsets = torch.zeros(len(tokens), requires_grad=True)
    optimizer = torch.optim.LBFGS([offsets], max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        value = cross_entropy(logits + offsets, targets)
        value.backward()
        return value

    optimizer.step(loss)
    return tokens, offsets.detach()
