"""What `countlens evaluate` is to ask about: a user's photos, or a benchmark of the catalog."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from countlens.core.errors import InputError
from countlens.datasets.locations import describe, is_url
from countlens.datasets.specs import PhotoFolder
from countlens.study.yaml_file import Keys


@dataclass(frozen=True)
class OwnPhotos:
    """A folder, a Parquet file, or a dataset on the hub."""

    location: str  # An absolute path, or a URL
    table: str | None = None
    columns: dict[str, str] | None = None

    @property
    def name(self) -> str:
        """From which the names of its dataset and of its study are made."""
        if not is_url(self.location):
            path = Path(self.location)
            return path.stem if path.is_file() else path.name
        dataset = describe(self.location).partition("/resolve/")[0].partition("@")[0]
        return PurePosixPath(dataset).name.removesuffix(".parquet")

    def as_keys(self) -> Keys:
        return {"path": self.location} | ({"table": self.table} if self.table else {})

    def is_at(self, entry: PhotoFolder, study: Path = Path()) -> bool:
        """Whether the entry has this location, however it is spelt. Its relative paths start at `study`."""
        if is_url(self.location) or is_url(entry.path):
            return self.location.rstrip("/") == entry.path.rstrip("/")
        place = study / entry.folder
        return place.exists() and place.samefile(self.location)


@dataclass(frozen=True)
class NamedBenchmark:
    name: str
    source: str | None = None  # Takes the place of the one in its entry
    columns: dict[str, str] | None = None


Target = OwnPhotos | NamedBenchmark


def name_target(
    photos: str, table: str | None, columns: dict[str, str] | None, source: str | None, benchmarks: list[str]
) -> Target:
    """A folder comes before a benchmark of the same name, unless `source` shows that the benchmark is meant."""
    path = Path(photos).expanduser()
    if photos in benchmarks and (source or not path.exists()):
        if table:
            raise InputError(f"--table is for your own photos. To read one file of {photos}, give it as --source.")
        return NamedBenchmark(photos, _absolute(source) if source else None, columns)
    if source:
        raise InputError(f"--source is for a copy of a benchmark. Name one as PHOTOS: {', '.join(benchmarks)}.")
    if is_url(photos):
        return OwnPhotos(photos, table, columns)
    if not path.exists():
        raise InputError(
            f"{path.resolve()} is not a folder. Give the folder that holds the photos and their labels, a Parquet "
            f"file, a dataset on the hub as hf://datasets/OWNER/NAME, or one of: {', '.join(benchmarks)}."
        )
    if path.is_file() and path.suffix.lower() != ".parquet":
        raise InputError(
            f"{path.resolve()} is not a folder or a Parquet file. Give the folder that holds it and the photos, and if "
            f"that has other tables too, add --table {path.name}."
        )
    if photos in benchmarks:
        print(f"{photos} is read as your own photos. If it is a copy of that benchmark, add --source {photos}.")
    return OwnPhotos(str(path.resolve()), table, columns)


def _absolute(source: str) -> str:
    if is_url(source):
        return source
    path = Path(source).expanduser().resolve()
    if not path.exists():
        raise InputError(f"there is no folder or file {path}. Give your copy of the benchmark as --source.")
    return str(path)
