"""results/report.html: the whole study in one file that needs no network."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import NamedTuple

from countlens.analyses.analysis import Analysis, Blocks
from countlens.analyses.config import Config
from countlens.analyses.findings import Finding, ShortAnswer
from countlens.analyses.losses import losses_of
from countlens.analyses.plan import Plan
from countlens.analyses.repair.methods import MODEL_REPAIRS
from countlens.core.files import write_text
from countlens.core.stamps import read_stamp
from countlens.datasets.file import read_files, read_samples
from countlens.inference.specs import RunStamp
from countlens.plots.style import model_styles
from countlens.plots.templates import render_template
from countlens.report.charts import Drawing, lay_out
from countlens.report.figures import Topic, topics_by_section
from countlens.report.prose import Linker, anchor
from countlens.report.terms import TERMS
from countlens.scoring.words import Tables
from countlens.scoring.writing import read_tables
from countlens.study.findings import findings_by_model, short_answers
from countlens.study.outline import Outline

_SCENE_KINDS = {
    "training": "Drawn scenes that a repair learns from",
    "distractors": "Drawn scenes with distractors",
    "clustered": "Drawn scenes whose objects lie close together",
    "scattered": "Drawn scenes whose objects lie far apart",
    "recognition": "Drawn scenes of one object",
}


class DatasetSize(NamedTuple):
    name: str
    description: str
    images: int
    questions: int
    groups: int


class Card(NamedTuple):
    """A short answer as the page shows it."""

    answer: ShortAnswer
    drawing: Drawing | None
    losses: list[str]


@dataclass
class Section:
    """All that the report has on one question."""

    cards: list[Card] = field(default_factory=list)
    html: str = ""  # The analysis's own block
    topics: list[Topic] = field(default_factory=list)
    findings: dict[str, list[Finding]] = field(default_factory=dict)  # By model


def write_report(results: list[Path], datasets: list[Path], config: Config, output: Path) -> None:
    """`results` are the study's tables and figures."""
    outline = Outline(Plan(config))
    tables = read_tables(results)
    analyses = [analysis for analysis in outline.analyses if analysis.inputs()]
    blocks = {analysis.name: _blocks(analysis, tables, outline.models) for analysis in analyses}
    colors = {model: style["color"] for model, style in model_styles(outline.models).items()}
    cards = [_card(answer, colors) for answer in short_answers(outline, tables)]
    stamps = _answer_stamps(analyses)
    body = render_template(
        "report/body.html.j2",
        study=config.study,
        anchor=anchor,
        opening="".join(own.opening for own in blocks.values()),
        cards=[card for card in cards if card.answer.at_top],
        warnings=list(tables["warnings"]["warning"]),
        sections=_sections(outline, tables, results, cards, blocks),
        runs=_runs(stamps),
        sizes=[_size(dataset, config) for dataset in datasets],
        skipped=tables["skipped"].fillna("").to_dict("records"),
        versions=_library_versions(stamps),
        config_text=json.dumps(config.as_written(), indent=1, ensure_ascii=False, sort_keys=True),
    )
    terms = TERMS | {term: meaning for analysis in analyses for term, meaning in analysis.terms.items()}
    linker = Linker(terms)
    body = linker.finish(body)
    page = render_template(
        "report/page.html.j2", study=config.study, anchor=anchor, body=body, terms=_glossary(terms, linker.used)
    )
    write_text(output, page)


def _blocks(analysis: Analysis, tables: Tables, models: Sequence[str]) -> Blocks:
    if not (analysis.folder() / "page.py").is_file():
        return Blocks()
    blocks: Blocks = analysis.part("page").blocks(analysis, tables, models)
    return blocks


def _card(answer: ShortAnswer, colors: Mapping[str, str]) -> Card:
    return Card(answer, lay_out(answer.chart, colors) if answer.chart else None, losses_of(answer.datasets))


def _sections(
    outline: Outline, tables: Tables, results: Sequence[Path], cards: Sequence[Card], blocks: Mapping[str, Blocks]
) -> dict[str, Section]:
    """The questions on which the study has anything to show, in the order of the analyses."""
    sections: dict[str, Section] = defaultdict(Section)
    for analysis in outline.analyses:
        own = blocks.get(analysis.name, Blocks()).sections
        for question in dict.fromkeys([*analysis.sections, *own]):
            sections[question].html += own.get(question, "")
    for card in cards:
        sections[card.answer.section].cards.append(card)
    for question, topics in topics_by_section(results, outline.models, tables).items():
        sections[question].topics = topics
    for model, findings in findings_by_model(outline, tables).items():
        for finding in findings:
            sections[finding.section].findings.setdefault(model, []).append(finding)
    return {question: section for question, section in sections.items() if section != Section()}


def _glossary(terms: Mapping[str, str], used: set[str]) -> dict[str, str]:
    """The used terms in alphabetical order, each with its meaning as HTML, which links to the others."""
    linker = Linker(used)
    return {term: linker.finish(escape(terms[term]), own_term=term) for term in sorted(used, key=str.lower)}


def _answer_stamps(analyses: Sequence[Analysis]) -> list[RunStamp]:
    stamps = []
    for analysis in analyses:
        stamps += [read_stamp(path, RunStamp) for path in analysis.input_paths().get("answers", [])]
    return stamps


def _runs(stamps: Sequence[RunStamp]) -> list[RunStamp]:
    """One stamp for each precision and device that a model ran with."""
    by_run = {(stamp.model, stamp.dtype, stamp.device): stamp for stamp in stamps}
    return list(by_run.values())


def _library_versions(stamps: Sequence[RunStamp]) -> list[tuple[str, str]]:
    """A library is listed twice if the answers were made with two versions of it."""
    versions: set[tuple[str, str]] = set()
    for stamp in stamps:
        versions.update(stamp.versions.items())
    return sorted(versions)


def _size(dataset: Path, config: Config) -> DatasetSize:
    """A photo may have several questions, and a scene has one."""
    samples, stamp = read_samples(dataset)
    images = len(set(read_files(dataset))) if stamp.photos else len(samples)
    description = _description(dataset.stem, config, stamp.photos)
    return DatasetSize(dataset.stem, description, images, len(samples), samples["group"].nunique())


def _description(dataset: str, config: Config, is_photos: bool) -> str:
    if dataset in config.photos:
        return "Your photos"
    if is_photos:
        return "Photos of a public dataset" if dataset in config.benchmarks else "Photos"
    if dataset in config.stimuli:
        return _SCENE_KINDS.get(config.stimuli[dataset].kind, "Drawn scenes")
    is_training_set = any(method.train == dataset for method in MODEL_REPAIRS.values())
    return _SCENE_KINDS["training"] if is_training_set else "Drawn scenes"
