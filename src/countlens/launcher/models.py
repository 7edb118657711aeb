"""Loading the model of a job, on the device and in the precision that the job was given."""

from pathlib import Path
from typing import Any

from countlens.analyses.repair.methods import MODEL_REPAIRS
from countlens.core.jobs import ready
from countlens.inference.first_check import require_sound
from countlens.launcher.precision import continued_dtype
from countlens.models.load import connect, load_model
from countlens.models.protocols import HasCounter, Model
from countlens.models.record import ModelRecord
from countlens.models.specs import Connection
from countlens.study.order import JobOrder
from countlens.study.store import Key


def load_for(snakemake: Any, order: JobOrder) -> Model:
    """The model of the job's input `record`."""
    record_file, resources = Path(snakemake.input.record[0]), snakemake.resources
    if connection := snakemake.params.get("connection"):
        journal = Path("results/served", record_file.stem)
        return connect(ModelRecord.read(record_file), Connection.model_validate(connection), journal)

    random_encoder = order.settings.get("keep") == "encoder"
    dtype = continued_dtype(str(order.settings["dtype"]), Key.parse(order.key), ModelRecord.read(record_file))
    asked_for_gpu = bool(resources.get("gpu")) or "gpu" in str(resources.get("gres"))
    given_gpu = asked_for_gpu and snakemake.params.on_cluster
    model = load_model(record_file, resources.device, dtype, random_encoder, given_gpu)
    # A counter's base is loaded now, and not by the thread that prepares the first batch which needs it.
    base = model.base_model() if isinstance(model, HasCounter) else model
    if resources.check and not random_encoder:
        require_sound(base)
    model = _with_repair(model)
    ready()
    return model


def _with_repair(model: Model) -> Model:
    """A PEFT adapter and a counter are loaded with the model. Any other repair is attached by its method."""
    repair = model.record.repair
    if repair is None or model.record.repair_adapter() or model.record.counter_folder():
        return model
    repaired: Model = MODEL_REPAIRS[repair.method].module("attach").attach(model, Path(repair.folder))
    return repaired
