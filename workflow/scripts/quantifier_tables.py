import json
from pathlib import Path

from countlens.analyses.quantifiers.tables import quantifier_tables
from countlens.core.files import require_same
from countlens.core.jobs import logged
from countlens.core.parquet import read_parquet
from countlens.scoring.answers import load_datasets
from countlens.scoring.writing import write_tables

with logged(snakemake.log[0]):
    datasets = load_datasets(snakemake.input.datasets)
    answers = {}
    for path in map(Path, snakemake.input.answers):
        answers[path.parent.name, path.stem], stamp = read_parquet(path)
        require_same({path: stamp, Path("results/datasets", path.name): datasets[path.stem][1]}, "content")
    samples = {name: frame for name, (frame, _) in datasets.items()}
    ratings = read_parquet(Path(snakemake.input.ratings[0]))[0] if snakemake.input.ratings else None
    published = json.loads(snakemake.params.published)
    write_tables(quantifier_tables(answers, samples, ratings, published), snakemake.output)
