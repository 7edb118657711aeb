"""From the documented path of any result to the step that makes it."""

import re
from collections.abc import Iterator
from functools import cache

from countlens.analyses import ANALYSES
from countlens.analyses.paths import CONTACT_SHEET, REPORT, dataset_file, dataset_files, figure_files, table_files
from countlens.analyses.specs import Drawing, Tabulating
from countlens.analyses.steps import STEPS
from countlens.core.steps import Step, StepMaker
from countlens.study.outline import Outline

DIAGNOSIS = table_files(dict.fromkeys(["diagnosis", "skipped", "warnings"], False))

_WILDCARD_VALUES = {"seed": r"\d+", "part": r"\d+|\{part\}"}

MAKERS: list[tuple[str, StepMaker]] = [*STEPS.items()]
for _analysis in ANALYSES:
    MAKERS += _analysis.steps.items()


def view_folders() -> list[str]:
    """The folders below results/ that can hold views."""
    return sorted({pattern.split("/")[1] for pattern, _ in MAKERS} - {"tables", "photos"})


class Steps:
    def __init__(self, outline: Outline) -> None:
        self._plan = outline.plan
        self._summaries = {output: step for step in _summary_steps(outline) for output in step.outputs}

    def making(self, path: str) -> Step | None:
        """None if the path is no result of countlens's, as that of a user's own rule isn't."""
        if path in self._summaries:
            return self._summaries[path]
        for pattern, maker in MAKERS:
            if match := _as_regex(pattern).fullmatch(path):
                wildcards = {name: value for name, value in match.groupdict().items() if name != "part"}
                if step := maker(self._plan, **wildcards):
                    return step
        if match := _as_regex(CONTACT_SHEET).fullmatch(path):
            dataset = dataset_file(match["dataset"])
            if self.making(dataset):
                return Step("contact_sheet", [path], inputs={"datasets": dataset})
        return None


@cache
def _as_regex(pattern: str) -> re.Pattern[str]:
    def group(wildcard: re.Match[str]) -> str:
        return f"(?P<{wildcard[1]}>{_WILDCARD_VALUES.get(wildcard[1], '[^/]+')})"

    return re.compile(re.sub(r"\\\{(\w+)\\\}", group, re.escape(pattern)))


def _summary_steps(outline: Outline) -> Iterator[Step]:
    """Each analysis's tables and figures, and the report."""
    for analysis in outline.analyses:
        if not analysis.inputs():
            continue
        tables = analysis.table_files()
        options = analysis.options()
        as_json = None if options is None else options.model_dump(mode="json")
        tabulating = Tabulating(analysis=analysis.name, published=outline.published(), options=as_json)
        yield Step(f"{analysis.name}_tables", tables, tabulating, analysis.inputs())
        drawing = Drawing(analysis=analysis.name, models=tuple(outline.models))
        yield Step(f"draw_{analysis.name}", figure_files(analysis.figures()), drawing, {"tables": tables})

    if outline.examples:
        examples = [dataset_file(name) for name in outline.examples]
        yield Step("draw_settings", figure_files(["settings"]), inputs={"datasets": examples})

    config, summaries = outline.plan.config, outline.summaries()
    datasets = dataset_files(outline.datasets)
    tables = [path for path in summaries if path.endswith(".csv")]
    yield Step("diagnose", DIAGNOSIS, config, {"results": tables, "sources": outline.sources(), "datasets": datasets})
    shown = {"results": [*DIAGNOSIS, *summaries], "sources": outline.sources(), "datasets": datasets}
    yield Step("write_report", [REPORT], config, shown)
