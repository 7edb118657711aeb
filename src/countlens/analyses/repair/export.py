"""`countlens export`: a repaired model as a folder, with a card of its measured gains and harms."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir
from pathlib import Path

from countlens.analyses.paths import MODEL, dataset_file, model_file
from countlens.analyses.repair.card import TABLES, Card, Description, base_name, warnings_about, write_card
from countlens.analyses.repair.choice import find_repair, peft_method
from countlens.analyses.repair.heads import TrainedHead, head_hash
from countlens.analyses.repair.measured import measured_wording
from countlens.analyses.repair.methods import MODEL_REPAIRS
from countlens.analyses.repair.stamps import HeadStamp, ModelRepairStamp, RepairStamp
from countlens.analyses.repair.tensors import make_readable
from countlens.core.errors import InputError
from countlens.core.records import was_made_from
from countlens.core.stamps import read_stamp
from countlens.datasets.file import DatasetStamp, read_samples, stream_pictures
from countlens.datasets.photos.sketches import sketch
from countlens.models.local.export import load_base, save_greedy_settings, save_with_rows
from countlens.models.provenance import PromptKeys, Provenance, photo_hash
from countlens.models.record import ModelRecord

ExportFunction = Callable[[Path, ModelRecord, Path], Description]
"""The `export` of a `ModelRepair`: from its weights and its base model's record, it fills an empty folder."""


def export(
    model: str | None,
    output: Path | None,
    directory: Path,
    train: str | None,
    method: str | None,
    seed: int | None,
    adapter_only: bool = False,
    warnings: Sequence[str] = (),
) -> Path:
    """Write one repair of the study in `directory` to the new folder `output`, and return that folder.

    `warnings` are those of the whole study.
    """
    study = directory.resolve()
    if adapter_only:
        method = peft_method(method)
    weights = find_repair(study, model, train, method, seed)
    stamp = read_stamp(weights, RepairStamp)
    if stamp.skipped:
        raise InputError(f"{weights} was not trained: {stamp.skipped}.")
    output = (output or Path("exports", stamp.model)).resolve()
    if output.exists() and (output.is_file() or any(output.iterdir())):
        raise InputError(f"{output} already exists. Name a new folder with --output.")
    _require_tested(study, weights)

    base = ModelRecord.read(study / model_file(stamp.model))
    provenance = _provenance(study, weights, base)
    models = [path.stem for path in study.glob(MODEL.format(model="*"))]
    own_warnings = warnings_about(stamp, warnings, models)
    output.parent.mkdir(parents=True, exist_ok=True)
    # The record may name its checkpoint by a path that starts from the study's folder.
    with chdir(study), tempfile.TemporaryDirectory(dir=output.parent, prefix=".partial.") as scratch:
        folder = Path(scratch, "model")
        folder.mkdir()
        description = write_model(weights, base, folder, adapter_only)
        usage = None if description.usage else save_greedy_settings(base, folder)
        provenance.write(folder)
        write_card(study, Card(stamp, description, base, usage, own_warnings, len(provenance.learned_photos)), folder)
        for file in filter(Path.is_file, folder.rglob("*")):
            make_readable(file, like=folder)
        folder.replace(output)
    return output


def _require_tested(study: Path, weights: Path) -> None:
    """The card quotes the study's tables, so they must have been made from these very weights."""
    gains, side_effects = study / TABLES["repair"], study / TABLES["side_effects"]
    if not (was_made_from(gains, weights) and side_effects.is_file()):
        raise InputError(f"{weights} has not been tested since it was trained. Run the study's `repair` target first.")


def _provenance(study: Path, weights: Path, base: ModelRecord) -> Provenance:
    """A base model that is itself an export hands on its photos."""
    learned, sketches = set(base.learned_photos), set(base.learned_sketches)
    for name, content in _training_sets(weights).items():
        dataset = study / dataset_file(name)
        if not dataset.is_file() or read_stamp(dataset, DatasetStamp).content != content:
            raise InputError(f"{dataset} is no longer what {weights} was trained on. Run the study to its end first.")
        for photo in _learned_photos(dataset):
            learned.add(photo_hash(photo))
            sketches.add(sketch(photo))
    feeding = base.feeding
    entry = PromptKeys(template=feeding.template, template_options=feeding.template_options, text_first=base.text_first)
    return Provenance(
        learned_photos=tuple(sorted(learned)),
        learned_sketches=tuple(sorted(sketches)),
        entry=entry,
        wording=measured_wording(study, base),
    )


def _training_sets(weights: Path) -> dict[str, str]:
    """By its name, the content of each dataset that a repair learned from."""
    if read_stamp(weights, RepairStamp).method in MODEL_REPAIRS:
        return read_stamp(weights, ModelRepairStamp).contents
    head = read_stamp(weights, HeadStamp)
    return {head.train: head.content}


def _learned_photos(dataset: Path) -> Iterator[bytes]:
    """The validation split counts too, since it chose the weights."""
    samples, stamp = read_samples(dataset)
    if not stamp.photos:
        return
    positions = samples.index[samples["split"].isin(["train", "validation"])]
    for picture in stream_pictures(dataset, list(positions)):
        yield picture.image


def write_model(weights: Path, base: ModelRecord, folder: Path, unmerged: bool = False) -> Description:
    """Fill `folder` with the repaired model, and return what its card should say of it."""
    stamp = read_stamp(weights, RepairStamp)
    if stamp.method not in MODEL_REPAIRS:
        return export_head(TrainedHead.read(weights), base, folder)

    base.require_unchanged()
    if stamp.revision != base.revision:
        raise InputError(
            f"This {stamp.method} was trained on {stamp.checkpoint} at revision {stamp.revision[:12]}, and would "
            "silently damage other weights. Run the study on this model to train one for it."
        )
    module = MODEL_REPAIRS[stamp.method].module("export")
    write: ExportFunction = module.export_unmerged if unmerged else module.export
    return write(weights, base, folder)


def export_head(head: TrainedHead, base: ModelRecord, folder: Path) -> Description:
    model = load_base(base, head.stamp.dtype)
    base.require_unchanged()
    head.require_base(base.revision, head_hash(model.get_output_embeddings().weight))
    save_with_rows(model, base, head.tokens, head.rows, folder)

    stamp = head.stamp
    what = (
        f"This is `{base_name(base)}` (revision `{stamp.revision[:12]}`) with a new output head, made by countlens. "
        "All other weights are unchanged, the input embeddings included."
    )
    training = (
        f"The head was trained with the method `{stamp.method}` and seed {stamp.seed} on the dataset `{stamp.train}`, "
        f"with {stamp.prompt} questions about counts from {stamp.counts[0]} to {stamp.counts[-1]}. "
        "It may answer within that range where the truth lies outside it."
    )
    return Description(title="a head retrained", paragraphs=(what, training), only_prompt=stamp.prompt)
