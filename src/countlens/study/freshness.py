"""Which stored results are out of date. Their recipes decide: no file's time does, and nothing in .snakemake."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from countlens.analyses.plan import Config, Plan
from countlens.core import recipes
from countlens.core.ask import ask_library
from countlens.core.digests import Local, list_files, remembered
from countlens.core.files import read_json
from countlens.core.stamps import peek
from countlens.study import upgrade
from countlens.study.job import Job

SHARD_COUNTS = recipes.RECORDS / "shards.json"


@dataclass
class Freshness:
    plan: Plan
    released: Plan  # What the first release last ran in this folder
    driver: bool
    adopted: dict[Path, recipes.Recipe] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    shard_counts: dict[str, int] = field(default_factory=lambda: read_json(SHARD_COUNTS))

    def cause(self, job: Job) -> str | None:
        """What has changed since the job wrote its files."""
        settings = job.settings(self.plan)
        wanted = recipes.recipe(settings, job.inputs, not job.expensive)
        deleted = [path for path in job.inputs if not path.exists() and not path.is_relative_to("results/shards")]
        for path in job.outputs:
            if (made := recipes.recorded(path)) is None and job.expensive:
                found = upgrade.differences(path, job, self.released, self.plan)
            else:
                found = _differences(made or {}, wanted, {str(file): job.upstream(file, self.plan) for file in deleted})
            changed = [name for name in found if not _is_harmless(name, settings.get(name), path)]
            if job.rule == "read_photos" and (changed or made is None):
                same = _folder_content(settings, path) in (peek(path)["content"], None if changed else "")
                changed = [] if same else ["its photos or their metadata"]
            only_states = deleted and all(file.suffix == ".h5" for file in deleted)
            if changed and not job.expensive and only_states and (made is None or changed == ["code"]):
                self.notes.append(f"{path} stays as earlier code made it, since {deleted[0]} would have to be redone.")
            elif changed:
                return ", ".join(changed[:3])
            elif (
                job.expensive
                and (made is None or found)
                and not deleted
                and not any(map(_is_absent, settings.values()))
            ):
                self.adopted[path] = wanted
        return None

    def n_shards(self, folder: str, planned: Callable[[Plan], int]) -> int:
        """Work that has begun keeps its division, whatever `shard_size` says now. Jobs follow their driver."""
        if self.driver or folder not in self.shard_counts:
            stored = planned(self.plan) and any(Path(folder).glob("[!.]*.parquet"))
            self.shard_counts[folder] = (
                (self.shard_counts.get(folder) or planned(self.released)) if stored else planned(self.plan)
            )
        return self.shard_counts[folder]


def _differences(made: recipes.Recipe, wanted: recipes.Recipe, deleted: dict[str, Config]) -> list[str]:
    """An input counts by its content or, once deleted, by its settings."""
    then, now = ({name: value.split()[0] for name, value in one.items()} for one in (made, wanted))
    for name, settings in deleted.items():
        then[name] = made.get(name, "new").split()[-1]
        now[name] = recipes.settings_hash(recipes.recipe(settings, [], False))
    return sorted(name for name in then | now if then.get(name) != now.get(name))


def _is_harmless(name: str, value: object, path: Path) -> bool:
    """Files of the user's that are out of reach haven't changed, nor has a model whose present commit is pinned."""
    return _is_absent(value) or (name == "revision" and path.suffix == ".json" and value == read_json(path)["revision"])


def _is_absent(value: object) -> bool:
    return isinstance(value, Local) and "://" not in value and not Path(value).expanduser().exists()


def _folder_content(settings: Config, dataset: Path) -> str:
    """A file that no row names, or metadata saved another way, changes the folder and not the dataset."""
    case = [json.dumps(settings), str(dataset)]
    return remembered(case, list_files(settings["path"]), lambda: ask_library("datasets.jobs:content_of", case))
