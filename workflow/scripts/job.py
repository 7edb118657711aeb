"""Every rule's script: it calls the function that the rule names, with the rule's model if that asks for one."""

import os
import sys

# Snakemake appends the driver's packages to a conda environment's, where they could stand in for missing ones.
if (driver := os.environ.get("COUNTLENS_DRIVER", sys.prefix)) != sys.prefix:
    sys.path[:] = [path for path in sys.path if not (path.startswith(driver) and path.endswith("site-packages"))]

from pathlib import Path

from countlens.core.jobs import launch


def load():
    from countlens.inference.first_check import require_sound
    from countlens.models.load import load_model

    settings, device = snakemake.params.settings, snakemake.resources.device
    random_encoder = settings.get("keep") == "encoder"
    model = load_model(Path(snakemake.input.record), device, settings["dtype"], random_encoder)
    if snakemake.resources.check and not random_encoder:
        require_sound(model)
    return model


launch(snakemake, {"model": load, "load": lambda: load})
