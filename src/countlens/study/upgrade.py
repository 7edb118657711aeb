"""Files of the first release, which hold no recipe. Each is judged once by what its stamp does say, and adopted."""

from pathlib import Path

from countlens.analyses.plan import Config
from countlens.core import recipes
from countlens.core.digests import digest
from countlens.core.files import read_json
from countlens.core.stamps import STAMPED, peek
from countlens.models.record import LOADING, hash_checkpoint


def differences(path: Path, inputs: list[Path], released: Config, settings: Config) -> list[str]:
    """`released` has the job's settings under the folder's old config, and serves where the stamp is silent."""
    stamp = peek(path) if path.suffix in STAMPED else read_json(path)
    then = (
        released
        | stamp.get("settings", {})
        | {k: stamp[k] for k in ("seed", "bins", "per_bin") if k in settings and k in stamp}
    )
    if "local" in stamp:
        then |= {key: stamp.get(key) for key in LOADING if key != "revision" and key in then | settings}
        if stamp["local"]:
            folder = Path(stamp["checkpoint"]).expanduser()
            with_litter = folder.is_dir() and stamp["revision"] == hash_checkpoint(folder, litter=True)
            then["checkpoint"] = hash_checkpoint(folder) if with_litter else stamp.get("files") or stamp["revision"]
    changed = [key for key in then | settings if digest(then.get(key) or None) != digest(settings.get(key) or None)]
    for source in filter(Path.exists, inputs):
        if source.parent == Path("results/datasets") and path.parent != source.parent:
            content = peek(source)["content"]
            same = stamp.get("content", content) == content
        else:  # What has a recipe of its own is newer than `path`.
            same = recipes.recorded(source) is None or recipes.record_of(source).get("adopted", False)
        if source.parent == Path("results/models") and "revision" in stamp:
            same = same and stamp["revision"] == read_json(source)["revision"]
        if not same and not source.is_relative_to("results/shards"):
            changed.append(str(source))
    return changed
