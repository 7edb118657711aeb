"""One start of Snakemake in a study's folder: all that the rules ask of the library."""

import os
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from countlens.analyses.paths import REPORT
from countlens.analyses.plan import Plan
from countlens.core import claims, events
from countlens.core.digests import digest
from countlens.core.errors import InputError
from countlens.core.files import read_json, write_json
from countlens.core.records import read_record, record_file
from countlens.study import folder, notices
from countlens.study.corrections import corrections
from countlens.study.graph import Graph
from countlens.study.jobs import File, Job, Redo
from countlens.study.keys import code_key
from countlens.study.loading import load_config
from countlens.study.migration.moving import Migration
from countlens.study.order import JobOrder
from countlens.study.outline import Outline
from countlens.study.store import Store
from countlens.study.training_runs import with_steps_of
from countlens.study.triggers import trigger
from countlens.study.yaml_file import check_silent_mistakes

_NEW_STEMS = Path(".snakemake/countlens/new-stems.json")  # From the driver, for its jobs on a cluster


@contextmanager
def refusing() -> Iterator[None]:
    """An error of the user's ends the process with one message, and any other with its traceback.

    If an input function raises, Snakemake drops its rule without a word, and takes an output that is there for current.
    """
    try:
        yield
    except InputError as error:
        events.send(events.RunRefused(message=str(error)))
        print(f"Error: {error}", file=sys.stderr, flush=True)
        os._exit(2)  # Snakemake would bury an exception, SystemExit too, under its own report.
    except Exception:
        traceback.print_exc()
        os._exit(1)


def dry_graph(plan: Plan) -> Graph:
    """The jobs of the study in the working directory, as a dry run plans them. No file moves."""
    store = Store()
    return Graph(Outline(plan), store, Migration(plan, store, move=False))


@dataclass(frozen=True)
class RuleInputs:
    files: Mapping[str, list[str]]  # By name
    trigger: str | None = None  # For a job whose outputs keep their paths when their key changes


class Session:
    """Made while the Snakefile is read. `start` follows once Snakemake knows what it was asked to do.

    `driver` is off in the copy of Snakemake that runs a job on a cluster. That only plans, and changes nothing.
    """

    def __init__(
        self,
        user: Mapping[str, Any],
        config_files: Sequence[str | Path],
        driver: bool,
        dry_run: bool,
        say: Callable[[str], None],
    ) -> None:
        self._driver, self._say = driver, say
        self._said: list[str] = []
        for file in config_files if driver else []:
            check_silent_mistakes(Path(file))
        if not driver:
            user = with_steps_of(read_json(folder.LAST_CONFIG), user)
        config = load_config(user, ", ".join(map(str, config_files)) or "config/config.yaml")
        folder.require_own_folder(config)
        self.plan = Plan(config)
        self.outline = Outline(self.plan)

        self._refusal: InputError | None = None
        self._holds_folder = driver and not dry_run and self._claim()
        if driver and not self._refusal:
            folder.remove_dangling_views()
        self._locks_of_others = claims.snakemake_locks()
        self.graph = self._planned(Redo() if driver else Redo(stems=read_json(_NEW_STEMS)))
        self._started = False
        if (user.get("quantifiers") or {}).get("models") is None:
            self._tell(notices.inherited_quantifier_models(self.plan))

    def start(self, runs_jobs: bool, redo: Redo) -> None:
        """`runs_jobs` is off for a dry run, and for commands such as --summary, which may look at a live run."""
        if self._started or not self._driver:
            return
        self._started = True
        if runs_jobs and self._refusal:
            raise self._refusal
        if redo:
            self.graph = self._planned(redo)
        if runs_jobs:
            folder.begin_run(self.graph)
        else:
            claims.release()
        for warning in corrections(self.outline, self._stays):
            self._tell(warning)

    def jobs_begin(self, run: events.RunStarted, jobs_are_local: bool) -> None:
        """Snakemake has planned its jobs, and has locked the folder."""
        claims.note_own_locks(self._locks_of_others, jobs_are_local)
        write_json(_NEW_STEMS, self.graph.new_stems)
        events.send(run.model_copy(update={"notes": self._said}))

    def job(self, path: str, key: str | None = None) -> Job | None:
        """The job behind a documented path or, with `key`, any job of its step. None if the study has no such job."""
        files = self.graph.files(path)
        if key is not None:
            return self.graph.jobs.get(key)
        return files[0].job if files else None

    def inputs(self, job: Job) -> RuleInputs | None:
        """None for a job that is done: Snakemake then takes its outputs for given files, and never redoes them."""
        if job.is_cheap:
            return self._cheap_inputs(job)
        if self._driver and self.graph.is_done(job):
            return None
        if job.rule.endswith("_served"):
            model = Path(job.inputs["record"][0].path).stem
            if not any(notice.startswith(f"{model} will get") for notice in self._said):
                self._tell(notices.planned_requests(self.graph, model))
        locate = self.graph.store.locate
        return RuleInputs({name: [locate(file.stored) for file in files] for name, files in job.inputs.items()})

    def view_inputs(self, path: str) -> RuleInputs | None:
        """None if the path is no view, such as an output of a user's own rule."""
        files = self.graph.files(path)
        if not files or files[0].job.is_cheap:
            return None
        (file,) = files
        self._tell_about(file)
        stored = self.graph.store.locate(file.stored)
        others = [companion.path for companion in self.graph.companions(file)]
        own_trigger = trigger(digest([path, file.job.key]), self._shows(file), Path(path))
        return RuleInputs({"stored": [stored] if stored != path else [], "others": others}, own_trigger)

    def order(self, job: Job) -> JobOrder:
        version = job.step.version
        return JobOrder(
            key=job.key,
            version=version.number if version else None,
            joins=version.joins if version else 0,
            settings=job.spec.model_dump(mode="json", exclude_unset=True),
            share=job.share,
            made_from=notices.made_from(job, self.plan),
            first_output=job.outputs[0],
            reads_user_files=bool(job.spec.user_files),
        )

    def _claim(self) -> bool:
        try:
            claims.claim_as_driver()
        except InputError as error:
            self._refusal = error
            return False
        return True

    def _planned(self, redo: Redo) -> Graph:
        store = Store()
        graph = Graph(self.outline, store, Migration(self.plan, store, move=self._holds_folder), redo)
        if self._driver:  # Files of earlier releases move now, before Snakemake notes what exists.
            graph.upstream([REPORT, *self.outline.downloads()])
        return graph

    def _cheap_inputs(self, job: Job) -> RuleInputs:
        first = Path(job.outputs[0])
        record = read_record(first)
        is_current = record is not None and record.key == job.key
        paths = {name: [file.path for file in files] for name, files in job.inputs.items()}
        return RuleInputs(paths, trigger(job.key, is_current, record_file(first)))

    def _shows(self, file: File) -> bool:
        """Whether the file's view is current. In a dry run, an earlier release's file may still lie in its place."""
        view, stored = Path(file.path), Path(self.graph.store.locate(file.stored))
        return view.is_file() and view.resolve() == stored.resolve()

    def _stays(self, path: str) -> bool:
        return all(map(self._shows, self.graph.files(path)))

    def _tell_about(self, file: File) -> None:
        job = file.job
        if not self.graph.is_stored(file):
            if not job.step.follows_code:
                self._tell(notices.made_anew(file, self.plan))
        elif job.step.follows_code and not job.key.endswith(code_key()) and file == job.files[0]:
            self._tell(notices.kept_from_earlier_code(file))

    def _tell(self, notice: str | None) -> None:
        if notice and self._driver and notice not in self._said:
            self._said.append(notice)
            self._say(notice)
