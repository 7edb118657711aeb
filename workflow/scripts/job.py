"""The script of every rule. It calls the library function that the rule names."""

import sys

# Snakemake appends the driver's packages to a conda environment's, where they could stand in for missing ones.
driver = snakemake.params.driver
if driver != sys.prefix:
    sys.path[:] = [path for path in sys.path if not (path.startswith(driver) and path.endswith("site-packages"))]
sys.path.insert(0, snakemake.params.library)

from countlens.launcher.warm import hand_over  # noqa: E402

# A fork would have neither a conda environment's packages nor a cluster job's allocation.
if driver == sys.prefix and not snakemake.params.on_cluster:
    has_model = snakemake.resources.get("batch_size") is not None
    uses_torch = has_model or snakemake.params.call.startswith("countlens.analyses.repair.")
    hand_over(sys.argv[0], snakemake.threads, uses_torch)

from countlens.launcher.launch import launch  # noqa: E402

launch(snakemake)
