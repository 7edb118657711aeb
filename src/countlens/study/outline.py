"""A study as a whole: its analyses, and the files behind each target."""

from countlens.analyses import ANALYSES
from countlens.analyses.analysis import dataset_files, figure_files
from countlens.analyses.plan import DOWNLOADED, Plan

SECTIONS = {question: topics for analysis in ANALYSES for question, topics in analysis.sections.items()}
"""The questions that both reports are ordered by, and the topics of the figures that answer each."""

CAPTIONS = {path.stem: path for analysis in ANALYSES for path in analysis.folder().glob("captions/*.rst")}


class Outline:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.analyses = [analysis(plan) for analysis in ANALYSES]
        self.models = list(dict.fromkeys(plan.models + [model for one in self.analyses for model in one.models()]))
        self.fetched = [model for model in self.models if model not in plan.adapted]
        self.datasets = sorted(plan.datasets + [name for one in self.analyses for name in one.datasets()])
        self.examples = [
            name for name in ("baseline", "distractors", "clustered", "scattered") if name in plan.datasets
        ]
        """The settings of the paper's Figure 1 that this study has."""

    def published(self) -> dict[str, str]:
        return {model: name for model in self.fetched if (name := self.plan.entry(model).get("published"))}

    def targets(self) -> dict[str, list[str]]:
        at_hand = [name for name in self.datasets if name in self.plan.config["stimuli"] | self.plan.config["photos"]]
        return {
            "fetch": [f"results/models/{model}.json" for model in self.fetched]
            + dataset_files(name for name in self.datasets if name in DOWNLOADED)
            + [path for analysis in self.analyses for path in analysis.downloads()],
            "datasets": contact_sheets(at_hand) + figure_files(["settings"] if self.examples else []),
        } | {analysis.target: analysis.results() for analysis in self.analyses}

    def summaries(self) -> list[str]:
        """Every table and figure."""
        results = [path for name, paths in self.targets().items() if name != "fetch" for path in paths]
        return list(dict.fromkeys(results + contact_sheets(self.datasets)))

    def everything(self) -> set[str]:
        """The results that are up to date after a whole run."""
        sources = [path for analysis in self.analyses for paths in analysis.inputs().values() for path in paths]
        return {*sources, *self.summaries(), "results/report.html"}


def contact_sheets(datasets: list[str]) -> list[str]:
    return [f"results/figures/datasets/{name}.png" for name in datasets]


def topic_of(figure: str) -> str:
    """A figure's name is its path below figures/, and begins with its topic."""
    return max((topic for topic in CAPTIONS if figure.startswith(topic)), key=len, default="")


def category_of(figure: str) -> str:
    """Numbered, since Snakemake's report sorts its categories."""
    numbered = enumerate(SECTIONS.items(), 1)
    return next(f"{number}. {question}" for number, (question, topics) in numbered if topic_of(figure) in topics)
