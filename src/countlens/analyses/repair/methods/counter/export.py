"""A counter for use elsewhere: its weights, and the name of the model that it belongs to."""

import shutil
from pathlib import Path

from countlens.analyses.repair.card import Description, base_name
from countlens.analyses.repair.methods.counter.stamps import CounterStamp
from countlens.core.files import write_text
from countlens.core.stamps import read_stamp
from countlens.models.counter.file import BASE_FILE, COUNTER_FILE
from countlens.models.record import ModelRecord
from countlens.models.specs import ModelSource
from countlens.plots.templates import render_template
from countlens.scoring.writing import read_csv

_TEMPLATES = "analyses/repair/methods/counter"


def export(weights: Path, base: ModelRecord, folder: Path) -> Description:
    """It runs in the study's folder."""
    shutil.copyfile(weights, folder / COUNTER_FILE)
    write_text(folder / BASE_FILE, _entry(base).model_dump_json(indent=1, exclude_defaults=True) + "\n")

    stamp = read_stamp(weights, CounterStamp)
    vocabulary = stamp.counter.vocabulary
    about = render_template(
        f"{_TEMPLATES}/about.md.j2",
        base=base_name(base),
        revision=stamp.revision[:12],
        vocabulary=vocabulary,
        training=_rows_of(stamp, "counter_training"),
        scores=_rows_of(stamp, "counter"),
    )
    label = vocabulary.classes[0].label if vocabulary.classes else "red squares"
    usage = render_template(
        f"{_TEMPLATES}/usage.md.j2",
        label=repr(label),
        question=repr(f"How many {label} are there?"),
        writes=base.model_kind.writes,
    )
    return Description(title="a counter", paragraphs=(about.strip(),), library="countlens", usage=usage.strip())


def _entry(base: ModelRecord) -> ModelSource:
    """The base model at its exact revision, fed as it was in the study."""
    feeding = base.feeding
    base_checkpoint, base_revision = base.inherits_from.as_base_keys() if base.inherits_from else (None, None)
    return ModelSource(
        base_checkpoint=base_checkpoint,
        base_revision=base_revision,
        checkpoint=str(base.folder().absolute()) if base.local else base.checkpoint,
        revision=None if base.local else base.revision,
        kind=base.kind,
        library=base.library,
        architecture=base.architecture,
        processor=feeding.processor,
        template=feeding.template,
        template_options=feeding.template_options,
        text_first=base.text_first,
    )


def _rows_of(stamp: CounterStamp, name: str) -> list[dict[str, object]]:
    """The counter's rows in one of the study's tables. A label stays text in a cell of a Markdown table."""
    table = read_csv(Path(f"results/tables/{name}.csv"))
    table = table[(table["model"] == stamp.model) & (table["seed"] == stamp.seed)]
    labels = table["label"].astype(str).str.replace(r"([\\`*_\[\]<>|&])", r"\\\1", regex=True)
    rows: list[dict[str, object]] = table.assign(label=labels).to_dict("records")
    return rows
