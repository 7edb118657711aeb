import json
from pathlib import Path

from countlens.analyses.probing.tables import score_probes
from countlens.core.files import write_text
from countlens.core.jobs import logged
from countlens.scoring.writing import to_csv

with logged(snakemake.log[0]):
    parts, random = (list(map(Path, snakemake.input[name])) for name in ("parts", "random"))
    others = (Path(snakemake.input[name]) for name in ("controls", "states", "answers", "dataset"))
    table, summary = score_probes(parts, random, *others)
    write_text(Path(snakemake.output.table), to_csv(table))
    write_text(Path(snakemake.output.summary), json.dumps(summary, indent=2))
