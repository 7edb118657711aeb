"""What `countlens count` says before and after its work. The totals have their own words."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from countlens.core.prompts import fill
from countlens.new_photos.hand_counts import HandCounts
from countlens.new_photos.listing import Listing
from countlens.new_photos.marked import COPIES, MarkedPhoto
from countlens.new_photos.model import ChosenModel
from countlens.new_photos.results import CountedPhoto
from countlens.new_photos.specs import CAPTION_COUNTS, Counting, Task
from countlens.new_photos.totals import photos

_MOST_NAMED = 10


def announcement(
    model: ChosenModel, settings: Counting, place: Path, listing: Listing, labels: Sequence[str], tasks: Sequence[Task]
) -> Iterator[str]:
    """What will be asked, and where the photos go, before any of them does."""
    yield f"Counting {', '.join(labels)} in {photos(len(listing.photos))} from {place}."
    yield from _about_files(listing)
    hashes = {photo.sha256 for photo in listing.photos if photo.sha256}
    if not tasks:
        yield "Nothing is left to count, so no photo is sent." if model.entry.url else "Nothing is left to count."
    else:
        if n_done := len(hashes) - len(tasks):
            yield f"The results for {photos(n_done)} are stored, which leaves {len(tasks):,}."
        yield _where_it_runs(model, tasks)

    way = settings.way
    if way and way.caption:
        yield f"As a dual encoder, it can only choose among the counts from 0 to {CAPTION_COUNTS[-1]}."
    elif way:
        question = fill(way.template, label=labels[0])
        yield f'The question is "{question}", with up to {way.max_new_tokens:,} tokens to reply.'


def _about_files(listing: Listing) -> Iterator[str]:
    hashes = [photo.sha256 for photo in listing.photos if photo.sha256]
    if n_copies := len(hashes) - len(set(hashes)):
        yield f"Exact copies of another photo: {n_copies:,}. Each has its own rows, and adds to the totals."
    if listing.other_files:
        kinds = ", ".join(f"{number:,} {suffix}" for suffix, number in listing.other_files.most_common(_MOST_NAMED))
        yield f"Files that are not read as photos: {kinds}."


def _where_it_runs(model: ChosenModel, tasks: Sequence[Task]) -> str:
    entry = model.entry
    if not entry.url:
        return f"The model {model.name} is {entry.checkpoint}."
    n_requests = sum(len(task.labels) for task in tasks)
    return (
        f"{photos(len(tasks))} will be sent to {entry.url}, for its model {entry.checkpoint}. "
        f"That takes up to {n_requests:,} {'request' if n_requests == 1 else 'requests'}."
    )


def problems(counted: Sequence[CountedPhoto], by_hand: HandCounts) -> Iterator[str]:
    damaged = [one for one in counted if one.problem]
    for one in damaged[:_MOST_NAMED]:
        yield f"Not counted: {one.photo.name}: {one.problem}."
    if len(damaged) > _MOST_NAMED:
        yield f"The table names {photos(len(damaged) - _MOST_NAMED)} more that could not be counted."
    if by_hand.other_labels:
        others = ", ".join(map(repr, by_hand.other_labels[:_MOST_NAMED]))
        yield f"The counts by hand of these labels are not used, since they are not being counted: {others}."


def written(output: Path, counted: Sequence[CountedPhoto]) -> str:
    n_flagged = sum(any(count.review for count in one.counts.values()) for one in counted)
    flagged = f", with {photos(n_flagged)} to review," if n_flagged else ""
    return f"The counts{flagged} are in {output}"


def sample_to_count(file: Path, lacking: Sequence[tuple[str, str]], is_begun: bool, is_all: bool) -> str:
    """`lacking` has the photo and label of each blank row. `is_all` says that the sample is the whole folder."""
    names = list(dict.fromkeys(name for name, _ in lacking))
    if is_all:
        return (
            f"For a true total, fill in the blank rows of {file}, which are for {photos(len(names))}, and give it "
            "with --checked. Write 0 where there are none."
        )
    if not is_begun:
        return (
            f"A plain sum has the model's bias in it. To correct that, count a random sample of {photos(len(names))} "
            f"by hand: fill in {file}, and give it with --checked."
        )
    named = ", ".join(names[:3]) + (" and others" if len(names) > 3 else "")
    return (
        f"The random sample lacks counts for {photos(len(names))}: {named}. Fill in the blank rows of {file}, which "
        "has your counts so far, and give it with --checked. Write 0 where there are none."
    )


def marked(page: Path, marked_photos: Sequence[MarkedPhoto]) -> Iterator[str]:
    yield f"Leaf through the photos in {page}"
    yield f"To correct one, open {page.with_name(COPIES)} in LabelMe, set its points right, and tick `checked`."
    if n_edited := sum(one.is_edited for one in marked_photos):
        yield f"The labels that you have edited, of {photos(n_edited)}, stay as they are."
