"""The jobs behind any result, with their keys. Given a config and what the store holds, this is a pure function."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from countlens.analyses.steps import Inference
from countlens.core.digests import digest
from countlens.core.specs import Spec
from countlens.core.stamps import read_stamp
from countlens.core.steps import Step
from countlens.inference.specs import AnswersStamp, Asking
from countlens.study.jobs import File, Inputs, Job, Redo, all_files, outputs_of
from countlens.study.keys import code_key, family_of
from countlens.study.outline import Outline
from countlens.study.served_length import ServedLength
from countlens.study.steps import Steps
from countlens.study.store import Store, stored_path


class EarlierFiles(Protocol):
    """Results that lie outside the store because an earlier release wrote them. See `countlens.study.migration`."""

    def recall(self, step: Step) -> None:
        """Make known what the user's files held then, if they are now out of reach."""

    def division(self, step: Step) -> int | None:
        """Into how many shards or parts that release divided the step's work, if it began it."""

    def askings(self, path: str) -> list[Asking]:
        """What the earlier files of answers or states under this name were asked."""

    def adopt(self, job: Job) -> None:
        """Put the job's outputs into the store, if earlier files are those outputs."""

    def make_room(self, job: Job) -> None:
        """Move any other file that lies where the job's views belong to a safe place."""


@dataclass(frozen=True)
class _Pass:
    """The shards in which a model goes once over a dataset. Each writes a file of answers and one of states."""

    shards: list[Job]

    @property
    def answers(self) -> list[File]:
        return outputs_of(self.shards, 0)

    @property
    def states(self) -> list[File]:
        return outputs_of(self.shards, 1)


class Graph:
    def __init__(self, outline: Outline, store: Store, earlier: EarlierFiles, redo: Redo | None = None) -> None:
        self.outline, self.store = outline, store
        self.jobs: dict[str, Job] = {}  # By key, those that have been planned so far
        self._steps = Steps(outline)
        self._served_length = ServedLength(outline.plan, store)
        self._earlier, self._redo = earlier, Redo() if redo is None else redo
        self.new_stems = dict(self._redo.stems)  # By family, the attempts that this run opens
        self._files: dict[str, list[File]] = {}

    def files(self, path: str) -> list[File]:
        """The file with this documented path, or all the parts that it stands for. Empty if no step makes it."""
        if path not in self._files and (step := self._steps.making(path)) and step.outputs[0] not in self._files:
            self._plan(step)
        return self._files.get(path, [])

    def is_stored(self, file: File) -> bool:
        return self.store.has(file.stored)

    def is_done(self, job: Job) -> bool:
        return not job.is_cheap and all(map(self.is_stored, job.files))

    def upstream(self, paths: Iterable[str]) -> list[Job]:
        """Every job that the results at `paths` rest on, whether it is done or not."""
        start = [file for path in paths for file in self.files(path)]
        return _reachable(start, lambda file: [*file.job.input_files, *file.job.shown_with])

    def to_run(self, files: Iterable[File]) -> list[Job]:
        """The jobs for the store that must run before all of `files` can be had."""

        def needs(file: File) -> list[File]:
            return [one for one in file.job.input_files if not self.is_stored(one)]

        jobs = _reachable([file for file in files if not self.is_stored(file)], needs)
        return [job for job in jobs if not job.is_cheap]

    def to_run_for_tables(self) -> list[Job]:
        """The jobs for the store that must run before all of the study's tables can be made."""
        return self.to_run(file for path in self.outline.sources() for file in self.files(path))

    def companions(self, file: File) -> list[File]:
        """The results whose views are published before this one's. None is made again merely to be shown."""
        coming = self.to_run([file])
        related = [one for one in [*file.job.input_files, *file.job.shown_with] if not one.job.is_shard]
        related = [one for one in related if one.path != file.path]
        # A job's outputs are shown together, and a repaired model's record after them all.
        leading = [one for one in file.job.files if not one.path.startswith("results/models/")]
        if file not in leading:
            related += leading
        elif file == leading[0]:
            related += leading[1:]
        return [one for one in dict.fromkeys(related) if self.is_stored(one) or one.job in coming]

    def _plan(self, step: Step) -> None:
        inputs = {name: self._files_of(paths) for name, paths in step.inputs.items()}
        step = self._served_length.as_begun(step, inputs)
        self._earlier.recall(step)
        fingerprint = self.outline.plan.fingerprints.of
        if step.version is None:
            keys = {file.path: file.job.key for file in all_files(inputs)}
            key = digest([family_of(step, keys, fingerprint), list(step.outputs), code_key()])
            self._show(Job(step, step.rule, key, list(step.outputs), step.spec, inputs, lineage=key))
            return

        family = family_of(step, _lineages(inputs), fingerprint)
        if self._redo.covers(step) or self._has_lost_weights(step, inputs, family):
            self.new_stems.setdefault(family, self.store.next_stem(family))
        stem = self.new_stems.get(family) or self.store.latest_stem(family)
        job = Job(step, step.rule, stem, list(step.outputs), step.spec, inputs, lineage=stem)
        if isinstance(step, Inference):
            self._plan_inference(job, step)
        elif step.parts is not None:
            self._plan_parts(job, step.parts)
        elif step.follows_code:
            self._show(self._of_this_code(job))
        elif step.shards:
            self._show(self._with_shards(job))
        else:
            self._show(job if family in self.new_stems else self._recognised(job))

    def _has_lost_weights(self, step: Step, inputs: Inputs, family: str) -> bool:
        """If they were trained again under the same key, the numbers of the lost weights would pass for theirs."""
        key = self.store.latest_stem(family)
        if not (step.trains and self.store.has_finished(key)):
            return False
        job = Job(step, step.rule, key, list(step.outputs), step.spec, inputs, lineage=key)
        return not self._find(job)

    def _files_of(self, paths: str | Sequence[str]) -> list[File]:
        files = []
        for path in [paths] if isinstance(paths, str) else paths:
            if not self.files(path):
                raise KeyError(f"No step makes {path}.")
            files += self.files(path)
        return files

    def _show(self, job: Job) -> None:
        """Make the job the one behind the documented paths of its outputs."""
        self.jobs[job.key] = job
        for file in job.files:
            self._files[file.path] = [file]
        if not job.is_cheap:
            self._earlier.make_room(job)

    def _find(self, job: Job) -> bool:
        """Whether the job is done. If it was an earlier release that did it, its outputs move into the store."""
        if self.is_done(job):
            return True
        self._earlier.adopt(job)
        return self.is_done(job)

    def _recognised(self, job: Job) -> Job:
        """The job itself, unless its step knows the result under another key."""
        step, path = job.step, job.outputs[0]
        if self._find(job):
            return job
        for spec in step.earlier_specs:
            key = self.store.latest_stem(family_of(replace(step, spec=spec), _lineages(job.inputs)))
            earlier = replace(job, key=key, lineage=key, spec=spec)
            if self._find(earlier):
                return earlier
        for key in self.store.keys_with(path) if step.recognises else []:
            if step.recognises and step.recognises(Path(self.store.locate(stored_path(key, path)))):
                return replace(job, key=key, lineage=key)
        return job

    def _of_this_code(self, job: Job) -> Job:
        """A result of earlier code stays if making it anew would redo inference, because states were deleted."""
        current = replace(job, key=f"{job.key}-{code_key()}")
        needs_inference = any(isinstance(one.step, Inference) for one in self.to_run(job.input_files))
        if self.is_done(current) or not needs_inference:
            return current
        self._find(replace(job, key=f"{job.key}-earlier"))
        made = [replace(job, key=key) for key in self.store.variants(job.key)]
        return max(filter(self.is_done, made), key=self._written_at, default=current)

    def _written_at(self, job: Job) -> float:
        return Path(self.store.locate(job.files[0].stored)).stat().st_mtime

    # Work that is divided

    def _divided(self, whole: Job, outputs: Sequence[str], planned: int) -> list[Job]:
        """Work that has begun keeps its division, whatever `shard_size` says now."""

        def into(count: int) -> list[Job]:
            jobs = []
            for index in range(count):
                paths = [output.format(shard=index, part=index) for output in outputs]
                jobs.append(replace(whole, key=f"{whole.key}_{index}of{count}", outputs=paths, share=(index, count)))
            return jobs

        begun = [*self.store.divisions(whole.key), self._earlier.division(whole.step)]
        for count in filter(None, begun):
            jobs = into(count)
            done = [job for job in jobs if self._find(job)]
            if done:
                return jobs
        return into(planned)

    def _plan_parts(self, whole: Job, planned: int) -> None:
        parts = self._divided(whole, whole.outputs, planned)
        for part in parts:
            self._show(part)
        self._files[whole.outputs[0]] = outputs_of(parts, 0)

    def _shards(self, gathering: Job, key: str, spec: Spec) -> list[Job]:
        division = gathering.step.shards
        assert division is not None
        whole = replace(gathering, rule=division.rule, key=key, spec=spec, is_shard=True)
        shards = self._divided(whole, division.outputs, division.count)
        self.jobs |= {shard.key: shard for shard in shards}
        return shards

    def _with_shards(self, job: Job) -> Job:
        if self._find(job):
            return job
        shards = self._shards(job, job.key, job.spec)
        return replace(job, inputs={**job.inputs, "shards": outputs_of(shards, 0)}, discards=shards)

    # Inference

    def _plan_inference(self, whole: Job, step: Inference) -> None:
        """Answers and states have keys of their own in one family, so that a new way of asking leaves the states be."""
        answers_path, states_path = step.outputs
        for asked in self._earlier.askings(answers_path):
            self._find(_answers_job(whole, asked))
        for asked in self._earlier.askings(states_path):
            self._find(_states_job(whole, asked))

        main = step.asking.model_copy(update={"ways": step.asking.ways[: step.main_ways]})
        answers, states = _answers_job(whole, step.asking), _states_job(whole, main)

        # The ways of asking that no stored answers have are asked in one pass.
        reused, to_ask = ([], None) if self.is_done(answers) else self._reusable(whole, step.asking, main)
        asking_pass = self._pass(whole, to_ask) if to_ask else _Pass([])
        answers_inputs = {**whole.inputs, "shards": asking_pass.answers, "earlier": reused}

        if to_ask and main.ways[0] in to_ask.ways:
            # That pass gives the states too. They are gathered first, since the answers' job discards the shards.
            states = replace(states, inputs={**whole.inputs, "shards": asking_pass.states})
            answers_inputs["states"] = states.files
        elif not self.is_done(states):
            # The states were deleted. They get a pass of their own, which runs only if a job needs them.
            own_pass = self._pass(whole, main)
            states = replace(states, inputs={**whole.inputs, "shards": own_pass.states}, discards=own_pass.shards)

        self._show(states)
        self._show(replace(answers, inputs=answers_inputs, discards=asking_pass.shards, shown_with=states.files))

    def _pass(self, whole: Job, asking: Asking) -> _Pass:
        return _Pass(self._shards(whole, _variant(whole, "pass", asking), asking))

    def _reusable(self, whole: Job, wanted: Asking, main: Asking) -> tuple[list[File], Asking | None]:
        """The stored answers that have some of the wanted ways, and what is left to ask."""
        path = whole.outputs[0]
        files, lacking = [], list(wanted.ways)
        for key in self.store.variants(whole.key):
            file = File(path, replace(whole, key=key, outputs=[path]))
            if not self.is_stored(file):
                continue
            stamp = read_stamp(Path(self.store.locate(file.stored)), AnswersStamp)
            stored = {way.as_asked for way in stamp.settings.ways}
            has_main = all(way.as_asked in stored for way in main.ways)
            usable = [way for way in lacking if way.as_asked in stored and (has_main or way not in main.ways)]
            if usable:
                files.append(file)
                lacking = [way for way in lacking if way not in usable]
        if not lacking:
            return files, None
        keep = wanted.keep if main.ways[0] in lacking else "nothing"
        return files, wanted.model_copy(update={"ways": tuple(lacking), "keep": keep})


def _variant(whole: Job, what: str, asking: Asking) -> str:
    return f"{whole.key}-{digest([what, asking.identity()])[:10]}"


def _answers_job(whole: Job, asking: Asking) -> Job:
    """Its lineage is the family's: what is stored from answers uses only the main ways, and so the states' key."""
    spec = Asking(dtype=asking.dtype, ways=asking.ways)
    return replace(whole, key=_variant(whole, "answers", spec), outputs=whole.outputs[:1], spec=spec)


def _states_job(whole: Job, asking: Asking) -> Job:
    key = _variant(whole, "states", asking)
    return replace(whole, rule="gather_states", key=key, outputs=whole.outputs[1:], spec=asking, lineage=key)


def _lineages(inputs: Inputs) -> dict[str, str]:
    """By its name in the step, what each input rests on. The parts of one result count once."""
    return {
        name: " ".join(dict.fromkeys(file.job.lineage for file in files)) for name, files in inputs.items() if files
    }


def _reachable(start: Iterable[File], following: Callable[[File], list[File]]) -> list[Job]:
    """The jobs of `start`, and of all files that `following` leads to from there."""
    waiting, seen = list(start), dict[Job, None]()
    while waiting:
        file = waiting.pop()
        if file.job not in seen:
            seen[file.job] = None
            waiting += following(file)
    return list(seen)
