# What `snakemake --report` shows.

from countlens.report import sections


def reported(path, topic, category, name):
    return report(path, caption=str(ROOT / f"workflow/report/{topic}.rst"), category=category, labels={"Name": name})


def reported_figures(names):
    files = []
    for name in names:
        png, pdf = outputs.figure_files([name])
        files += [reported(png, sections.topic_of(name), sections.category_of(name), name), pdf]
    return files


def reported_tables(tables):
    return [reported(path, "table", "Tables", Path(path).name) for path in outputs.table_files(tables)]
