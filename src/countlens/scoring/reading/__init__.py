"""The count that a free-form answer gives. No answer is better than a wrong one.

`markup` finds the part that holds the answer, `prose` its sentences, `mentions` the numbers in them, `labels` what
each is a number of, and `verdict` chooses. Patterns look at bounded stretches, so a model's endless loop is cheap.
"""

from countlens.scoring.reading import chinese, markup
from countlens.scoring.reading.labels import Label
from countlens.scoring.reading.verdict import decide


def read_count(text: str, label: str | None = None) -> int | None:
    """The count that `text` gives of `label`; None for a refusal, a range or an unfinished answer."""
    return read_answer(text, label, cut_off=False)


def read_answer(text: str, label: str | None, cut_off: bool) -> int | None:
    """As `read_count`. An answer that hit the token limit must open with its count, or have marked it as final."""
    # A data frame holds NaN or None where a cell is empty.
    wanted = Label.of(label if isinstance(label, str) else "")
    reply = markup.reply(text if isinstance(text, str) else "")
    reply, closed = markup.marked_answer(reply)
    prose, located = markup.unpack(reply, wanted)
    return decide(chinese.in_english(prose), wanted, cut_off and not closed, otherwise=located)
