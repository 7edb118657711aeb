from pathlib import Path

from countlens.core.jobs import logged
from countlens.plots.datasets import contact_sheet, settings
from countlens.plots.style import save_all

with logged(snakemake.log[0]):
    datasets = {path.stem: path for path in map(Path, snakemake.input)}
    save_all(
        lambda name: settings(datasets) if name == "settings" else contact_sheet(*datasets.values()), snakemake.output
    )
