"""The photo of a label file that is named after it, as Pascal VOC's and LabelMe's are."""

import posixpath
import re

from countlens.datasets.detection.folder import folded, stem
from countlens.datasets.detection.matching import Match, Matcher

NO_PHOTO = "Label files whose photo is not in the folder"


def match_photo(with_suffix: Matcher, without_suffix: Matcher, file: str, written: str) -> Match:
    """Go by the label file's own name first, since the `written` name of its photo goes stale on renaming."""
    expected = re.sub(r"(?i)(^|/)annotations/(?=[^/]*$)", r"\1JPEGImages/", stem(file))
    written_suffix = posixpath.splitext(written)[1]  # It tells a photo from a mask.
    for matcher, name in ((with_suffix, expected + written_suffix), (without_suffix, expected)):
        match = matcher.match(name, file)
        if match.photo:
            return match
    match = with_suffix.match(written, file)
    if re.search(r"[/\\]", written):
        return match
    # A bare name says nothing of the folder, so the label file's own folder must still fit the photo's.
    return match._replace(written=posixpath.join(posixpath.dirname(expected), written))


def drop_stale(matches: list[Match]) -> list[Match]:
    """A photo that has a label file of its own name takes no labels from one that only names it inside."""

    def is_own(match: Match) -> bool:
        return folded(stem(posixpath.basename(match.photo or ""))) in folded(posixpath.basename(stem(match.label_file)))

    with_own = {match.photo for match in matches if is_own(match)}
    kept = []
    for match in matches:
        is_stale = match.photo in with_own and not is_own(match)
        kept.append(Match(match.written, match.label_file) if is_stale else match)
    return kept
