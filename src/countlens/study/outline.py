"""A study as a whole: its analyses, and the files behind each target."""

from countlens.analyses import ANALYSES
from countlens.analyses.analysis import Analysis
from countlens.analyses.paths import CONTACT_SHEET, REPORT, dataset_files, figure_files, model_file
from countlens.analyses.plan import Plan

SECTIONS = {question: topics for analysis in ANALYSES for question, topics in analysis.sections.items()}
"""The questions that both reports are ordered by, and the topics of the figures that answer each."""

CAPTIONS = {path.stem: path for analysis in ANALYSES for path in analysis.folder().glob("captions/*.rst")}

_PAPERS_FIGURE_1 = ("baseline", "distractors", "clustered", "scattered")


class Outline:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.analyses = [analysis(plan) for analysis in ANALYSES]

        models, datasets = plan.models, list(plan.datasets)
        for analysis in self.analyses:
            models += analysis.models()
            datasets += analysis.datasets()
        self.models = list(dict.fromkeys(models))
        self.datasets = sorted(datasets)
        self.fetched = [model for model in self.models if model not in plan.repaired and not plan.kind(model).logged]
        self.examples = [name for name in _PAPERS_FIGURE_1 if name in plan.datasets]

    def analysis(self, name: str) -> Analysis:
        return {analysis.name: analysis for analysis in self.analyses}[name]

    def published(self) -> dict[str, str]:
        """By our name for a model, its name in the papers."""
        names = {model: self.plan.entry(model).published for model in self.fetched}
        return {model: name for model, name in names.items() if name}

    def downloads(self) -> list[str]:
        """The results that need the network."""
        files = [model_file(model) for model in self.fetched]
        files += dataset_files(name for name in self.datasets if name in self.plan.config.benchmarks)
        for analysis in self.analyses:
            files += analysis.downloads()
        return files

    def dataset_figures(self) -> list[str]:
        """The pictures of the datasets that need no download."""
        config = self.plan.config
        at_hand = [name for name in self.datasets if name in config.stimuli or name in config.photos]
        return contact_sheets(at_hand) + figure_files(["settings"] if self.examples else [])

    def summaries(self) -> list[str]:
        """Every table and figure."""
        files = self.dataset_figures()
        for analysis in self.analyses:
            files += analysis.results()
        return list(dict.fromkeys(files + contact_sheets(self.datasets)))

    def sources(self) -> list[str]:
        """The results that the tables are made from."""
        files = []
        for analysis in self.analyses:
            for paths in analysis.inputs().values():
                files += paths
        return list(dict.fromkeys(files))

    def everything(self) -> set[str]:
        """The results that are up to date after a whole run."""
        return {*self.sources(), *self.summaries(), REPORT}


def contact_sheets(datasets: list[str]) -> list[str]:
    return [CONTACT_SHEET.format(dataset=name) for name in datasets]


def topic_of(figure: str) -> str:
    """A figure's name is its path below figures/, and begins with its topic."""
    return max((topic for topic in CAPTIONS if figure.startswith(topic)), key=len, default="")


def category_of(figure: str) -> str:
    """The question that a figure answers. It is numbered, since Snakemake's report sorts its categories."""
    for number, (question, topics) in enumerate(SECTIONS.items(), 1):
        if topic_of(figure) in topics:
            return f"{number:02}. {question}"
    raise KeyError(f"No analysis has a section for the figure {figure}.")
