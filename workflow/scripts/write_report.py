import json
from pathlib import Path

from countlens.core.files import write_text
from countlens.core.jobs import logged
from countlens.report.page import report_page
from countlens.scoring.writing import read_tables

with logged(snakemake.log[0]):
    figures = [Path(path) for path in snakemake.input.results if path.startswith("results/figures/")]
    page = report_page(
        json.loads(snakemake.params.config),
        snakemake.params.models,
        read_tables(snakemake.input.results),
        figures,
        {path.stem: path.read_text(encoding="utf-8") for path in map(Path, snakemake.input.captions)},
        list(map(Path, snakemake.input.answers)),
        {path.stem: path for path in map(Path, snakemake.input.datasets)},
    )
    write_text(Path(snakemake.output[0]), page)
