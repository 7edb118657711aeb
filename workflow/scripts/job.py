"""Every rule's script: it calls the function that the rule names, with the rule's model if that asks for one."""

import os
import sys

# Snakemake appends the driver's packages to a conda environment's, where they could stand in for missing ones.
if (driver := os.environ.get("COUNTLENS_DRIVER", sys.prefix)) != sys.prefix:
    sys.path[:] = [path for path in sys.path if not (path.startswith(driver) and path.endswith("site-packages"))]

from pathlib import Path

from countlens.core.jobs import launch, ready


def load():
    from countlens.inference.first_check import require_sound
    from countlens.models.load import connect, dtype_of_shards, load_model
    from countlens.models.record import ModelRecord

    record, settings, resources = Path(snakemake.input.record), snakemake.params.settings, snakemake.resources
    if connection := snakemake.params.get("connection"):
        return connect(ModelRecord.read(record), connection, Path("results/served", record.stem))
    random_encoder = settings.get("keep") == "encoder"
    given_gpu = bool(resources.get("gpu")) or "gpu" in str(resources.get("gres"))
    dtype = dtype_of_shards(Path(snakemake.output[0]), settings["dtype"])
    model = load_model(record, resources.device, dtype, random_encoder, given_gpu)
    if resources.check and not random_encoder:
        require_sound(model)
    ready()
    return model


launch(snakemake, {"model": load, "load": lambda: load})
