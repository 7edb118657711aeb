"""`countlens export`: a repaired model as a folder, with a card of its measured gains and harms."""

import tempfile
from contextlib import chdir
from pathlib import Path

from countlens.analyses.repair.card import write_card
from countlens.analyses.repair.heads import TrainedHead, head_hash
from countlens.analyses.repair.methods import ADAPTER
from countlens.analyses.repair.methods.adapter.plan import PRACTICE
from countlens.core.errors import InputError
from countlens.core.recipes import identity, recorded
from countlens.core.stamps import peek
from countlens.models.local.export import load_base, save_merged, save_unmerged, save_with_rows
from countlens.models.record import ADAPTER_WEIGHTS, ModelRecord
from countlens.scoring.writing import read_tables


def export(
    model: str | None, output: Path | None, directory: Path, train: str | None, method: str | None, seed: int | None,
    adapter_only: bool = False,
) -> Path:  # fmt: skip
    if adapter_only and method not in (None, ADAPTER):
        raise InputError(f"--method {method} changes the head, which a PEFT folder can't hold. Drop --adapter-only.")
    results = directory.resolve() / "results"
    path = _find_repair(results, model, train, ADAPTER if adapter_only else method, seed)
    stamp = peek(path)
    if reason := stamp.get("skipped"):
        raise InputError(f"{path} was not trained: {reason}.")
    output = (output or Path("exports", stamp["model"])).resolve()
    if output.exists() and (output.is_file() or any(output.iterdir())):
        raise InputError(f"{output} already exists. Name a new folder with --output.")
    tables = [results / f"tables/{name}.csv" for name in ("repair", "side_effects")]
    for remembering in (identity, recorded):  # They go by relative paths, which an earlier call had elsewhere.
        remembering.cache_clear()
    with chdir(directory):  # Tables of the first release have no recipe.
        own, made = (
            path.relative_to(results.parent),
            tables[0].is_file() and recorded(Path("results/tables/repair.csv")),
        )
        tested = made is None or (made and made.get(str(own), "").startswith(identity(own)))
    if not (tested and tables[1].is_file()):
        raise InputError(f"{path} has not been tested since it was trained. Run the study's `repair` target first.")

    record = ModelRecord.read(results / f"models/{stamp['model']}.json")
    output.parent.mkdir(parents=True, exist_ok=True)
    with chdir(directory), tempfile.TemporaryDirectory(dir=output.parent, prefix=".partial.") as scratch:
        (folder := Path(scratch, "model")).mkdir()
        if stamp["method"] == ADAPTER:
            export_adapter(path, record, folder, adapter_only)
        else:
            export_head(TrainedHead.read(path), record, folder)
        write_card(stamp, record, read_tables(tables), folder, adapter_only)
        for file in filter(Path.is_file, folder.rglob("*")):
            file.chmod(folder.stat().st_mode & 0o666)  # safetensors lets only the owner read.
        folder.replace(output)
    return output


def export_adapter(weights: Path, record: ModelRecord, folder: Path, unmerged: bool) -> None:
    record.require_unchanged()
    if (stamp := peek(weights))["revision"] != record.revision:
        raise InputError(
            f"This adapter was trained on {stamp['checkpoint']} at revision {stamp['revision'][:12]}, and would "
            "silently damage other weights. Run the study on this model to get an adapter for it."
        )
    if unmerged:
        save_unmerged(record, weights.parent, folder)
    else:
        save_merged(record, weights.parent, folder)


def export_head(head: TrainedHead, record: ModelRecord, folder: Path) -> None:
    base = load_base(record, head.stamp["dtype"])
    record.require_unchanged()
    head.require_base(record.revision, head_hash(base.get_output_embeddings().weight))
    save_with_rows(base, record, head.tokens, head.rows, folder)


def _find_repair(results: Path, model: str | None, train: str | None, method: str | None, seed: int | None) -> Path:
    """The repair that the options name. What they leave open takes its default, or the only value there is."""
    heads = [
        (*path.parts[-3:-1], *path.stem.split("-"), path) for path in results.glob("heads/*/*/[!.]*-*.safetensors")
    ]
    adapters = [
        (*path.parts[-4:-2], ADAPTER, path.parts[-2], path)
        for path in results.glob(f"adapters/*/*/*/{ADAPTER_WEIGHTS}")
    ]
    heads = adapters if method == ADAPTER or (method is None and (train == PRACTICE or not heads)) else heads
    if not heads:
        raise InputError(
            f"{results} holds no trained {ADAPTER if method == ADAPTER else 'head'}. Run a study with that method in "
            "`repair.methods` first, or point to its folder with -d."
        )
    lowest = min((head[3] for head in heads), key=lambda text: int(str(text)))
    choices = [
        ("MODEL", model, None),
        ("--train", train, "training"),
        ("--method", method, "rows"),
        ("--seed", seed, lowest),
    ]
    for index, (option, given, default) in enumerate(choices):
        available = sorted({str(head[index]) for head in heads})
        value = str(given) if given is not None else available[0] if len(available) == 1 else default
        if value not in available:
            raise InputError(f"{results} has repairs for {option} {', '.join(available)}. Name one of these.")
        heads = [head for head in heads if head[index] == value]
    return Path(str(heads[0][-1]))
