"""What docs/architecture.md says an extension takes, and that the analyses keep to their folders."""

import graphlib

import grimp
import pandas as pd
import pytest

from countlens.analyses import ANALYSES, NAMES
from countlens.analyses.analysis import Numbers
from countlens.study.outline import topic_of
from tests.report.reading import report_text
from tests.workflow.studies import copy_checkout, snakemake, tiny_study

NEW = {
    "lengths/__init__.py": "",
    "lengths/captions/lengths.rst": "How long the answers are.",
    "lengths/plan.py": """
from countlens.analyses.analysis import Analysis
class ANALYSIS(Analysis):
    name, target = "lengths", "lengths"
    tables, sections = {"lengths": False}, {"How long does it talk?": ["lengths"]}
    def inputs(self): return {"answers": [f"results/answers/{m}/{d}.parquet" for m, d in self.plan.evaluated]}
    def figures(self): return ["lengths"]
""",
    "lengths/tables.py": """
import pandas as pd
def make(inputs, published): return {"lengths": pd.DataFrame({"n": [len(pd.read_parquet(inputs["answers"][0]))]})}
""",
    "lengths/figures.py": "from countlens.plots.style import notice\ndef draw(name, *_): return notice(name)",
    "lengths/findings.py": """
from countlens.analyses.findings import Finding, Findings
class FINDINGS(Findings):
    def of(self, model): return [Finding(f"It gave {self.tables['lengths']['n'][0]} answers.")]
""",
    "repair/methods/same.py": """
import torch
from countlens.analyses.repair.examples import Fit
def fit(data, settings, seed): return Fit(torch.arange(3), data.head.weight[:3], 0.0, 0, 0.0)
""",
}


@pytest.mark.slow
def test_a_new_analysis_and_a_new_method_each_take_their_own_files_and_one_line(tiny, tmp_path):
    analyses = copy_checkout(tmp_path) / "src/countlens/analyses"
    for name, text in NEW.items():
        (analyses / name).parent.mkdir(exist_ok=True)
        (analyses / name).write_text(text)
    for name, line, entry in (
        ("", "NAMES = (", '"lengths", '),
        ("repair/methods", "...] = (", 'HeadRepair("same", "Doing nothing"), '),
    ):
        (path := analyses / name / "__init__.py").write_text(path.read_text().replace(line, line + entry))
    counting = (tmp_path / "workflow/rules/counting.smk").read_text()
    with (tmp_path / "Snakefile").open("a") as snakefile:
        snakefile.write(counting.replace("counting", "lengths"))

    config = tiny_study(tiny, probes={"datasets": []}, repair={"methods": ["same"], "seeds": [0]})
    snakemake(tmp_path / "run", config, root=tmp_path)
    page = report_text(tmp_path / "run/results")
    assert all(text in page for text in ("How long does it talk?", "It gave 64 answers.", "(same, on training)"))
    assert list(pd.read_csv(tmp_path / "run/results/tables/repair.csv").query("method == 'same'")["gain"]) == [0]


def test_no_analysis_imports_another():
    """The config imports each one's specs, and the plan the list of repairs. Neither brings any of its code along."""
    graph = grimp.build_graph("countlens", cache_dir=None)
    for module in graph.modules:
        if module.endswith((".specs", ".repair.methods", ".repair.methods.method")):
            graph.remove_module(module)
    for package in (f"countlens.analyses.{name}" for name in NAMES):
        inside = {module for module in graph.modules if module.startswith(f"{package}.")}
        importers = {importer for module in inside for importer in graph.find_modules_that_directly_import(module)}
        assert importers - inside <= {"countlens.cli.export"}, package


def test_no_modules_import_each_other():
    graph = grimp.build_graph("countlens", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)


@pytest.mark.parametrize("analysis", ANALYSES)
def test_each_topic_has_its_caption_and_its_numbers(analysis):
    topics = {topic for topics in analysis.sections.values() for topic in topics}
    assert topics == {path.stem for path in analysis.folder().glob("captions/*.rst")}
    assert topics - {"settings"} == set(map(topic_of, analysis.numbers))
    assert {Numbers.of(entry).table for entry in analysis.numbers.values()} <= set(analysis.tables)
