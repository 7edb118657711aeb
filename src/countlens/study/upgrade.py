"""Files of the first release, which hold no recipe. Each is judged once by what its stamp does say, and adopted."""

import math
from pathlib import Path

from countlens.analyses.plan import Plan
from countlens.core import recipes
from countlens.core.digests import digest
from countlens.core.files import read_json
from countlens.core.stamps import STAMPED, peek
from countlens.models.record import LOADING, hash_checkpoint, without_defaults
from countlens.study.job import Job


def differences(path: Path, job: Job, released: Plan, plan: Plan) -> list[str]:
    """`released` is the folder's old config, and serves where the stamp is silent."""
    stamp, settings = peek(path) if path.suffix in STAMPED else read_json(path), job.settings(plan)
    then = job.settings(released) | stamp.get("settings", {})
    then |= {key: stamp[key] for key in ("seed", "bins", "per_bin") if key in settings and key in stamp}
    if "local" in stamp:
        then = {"revision": then.get("revision")} | without_defaults(
            {k: stamp.get(k) for k in LOADING if k != "revision"}
        )
        if stamp["local"]:
            folder = Path(stamp["checkpoint"]).expanduser()
            with_litter = folder.is_dir() and stamp["revision"] == hash_checkpoint(folder, litter=True)
            then["checkpoint"] = hash_checkpoint(folder) if with_litter else stamp.get("files") or stamp["revision"]
    changed = [key for key in then | settings if digest(then.get(key) or None) != digest(settings.get(key) or None)]
    for source in (source for source in job.inputs if not source.is_relative_to("results/shards")):
        same_settings = digest(job.upstream(source, released)) == digest(job.upstream(source, plan))
        original = source.exists() and bool(
            recipes.recorded(source) is None or recipes.record_of(source).get("adopted")
        )
        if not source.exists():  # A missing head may be one that the old config lacked.
            same = same_settings and not source.is_relative_to("results/heads")
        elif source.parent == Path("results/models"):
            revision = read_json(source)["revision"]
            same = (original or same_settings) and stamp.get("revision", revision) == revision
        elif source.parent == Path("results/datasets") and path.parent != source.parent:
            same = stamp.get("content", content := peek(source)["content"]) == content
        else:  # No stamp says which states a head or a probe came from, but they can't be from later ones.
            same = original and (job.finished(source) or 0) <= (job.finished(path) or math.inf)
        if not same:
            changed.append(str(source))
    return changed
