"""An answer as plain sentences, without Markdown, LaTeX, coordinates and the numbers of a list's items."""

import re
from itertools import pairwise
from typing import NamedTuple

_NUMBERED = re.compile(r"(?<!\S)(?<!\bis )[#*(]{0,3}(\d{1,3})(?:\.\**(?= +\S|\s*\Z)|\))")
_COUNTING_ALOUD = re.compile(r"\b(?:1, ?2,(?: ?\d{1,3},)*+|one, two,(?: [a-z]{3,9},)*+)(?: and\b)?")
# What stands alone below "The total is:" or "Final answer" belongs to it.
_HANGING = re.compile(r":[\s*$[\\]{1,20}(?=\d+[^\w\n]*$)|(?<=answer)[:* ]{0,5}\n\s*", re.MULTILINE)
_ITEM = re.compile(r"\s*+(?:[-*+] |[•|]|[#* ]{0,6}step \d)")
_DECORATION = re.compile(
    r"[\[(] ?[\d.]{1,9}(?:, ?[\d.]{1,9}){1,3} ?[\])]|</?\|?[a-z][^<>]{0,99}>|```[a-z]*|"
    r"\\(?!times|cdot)(?:[a-z]++|[][(),])|[*`$\"\\]"
)
# Numbers that the model only repeats: the options of a question, words in the picture, prices, "a boy (1),".
_ECHO = re.compile(
    r"(?:(?<![\w'])\(?[a-f][).:] ?\w{1,9}[,;\s]{1,4}(?=\(?[b-f][).:])){2,5}\(?[c-f][).:] ?\w{1,9}|"
    r"(?<![^\s*])(?<!to )(?<!and )\(?[a-e][).]\** (?=\**\w{1,9}\b)|(?<=[a-z] )(?<!is )\(\d\d?\)(?=[.,])|"
    r"\$\d{1,6}(?:\.\d\d)?(?=,? [a-z]{2}|\.(?:\s|$))|"
    r"\b(?:titled?|read(?:s|ing)|says|text|caption)[:, *]{1,4}[\"“][^\"”\n]{1,99}[\"”]"
)
_NOTHING = {
    r"\b(?:not a single|nobody(?= is| can be))\b": "zero",
    r"(?:\bnot|n't|\bnever) (?:intersect|cross|touch)(?: each other)?(?: at any point)?(?=\.|$)": " cross 0 times",
}
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!approx\.)\s|。")
_FEW_TOKENS = 25


class Sentence(NamedTuple):
    text: str
    listed: bool


def sentences(text: str, cut_off: bool) -> list[Sentence]:
    text = _bullets_for_numbers(_ECHO.sub("", text), cut_off)
    for words, zero in _NOTHING.items():
        text = re.sub(words, zero, text)
    # "1, 2, 3, 4" comes to its last number, but one that was cut off is like an open sum.
    text = _COUNTING_ALOUD.sub("0 +" if cut_off else "", text)
    found = []
    for line in re.sub(r"(?<=\d) ?\* ?(?=\d)", " x ", _HANGING.sub(": ", text)).splitlines():
        plain = " ".join(_DECORATION.sub("", line).strip("| ").replace("|", ":").replace("_", " ").split())
        plain = re.sub(r"^(?:[-+] |[•#: ])++|(?<=:):| (?=:)", "", plain)
        listed = bool(_ITEM.match(line))
        found += [Sentence(part, listed) for part in _SENTENCE_END.split(plain) if re.search(r"\w", part)]
    if found and re.search(r"(?:^|: )(?:so|therefore|thus)\b", found[-1].text):  # The last step concludes.
        found[-1] = found[-1]._replace(listed=False)
    return found


def _bullets_for_numbers(text: str, cut_off: bool) -> str:
    """A list numbers its items from 1, so " 5. The image" opens with a count."""
    starts = {
        one.start()
        for one, two in pairwise(_NUMBERED.finditer(text))
        if (one[1], two[1]) == ("1", "2") and re.search("[a-z]", text[one.end() : two.start()])
    }
    last = 0

    def bullet(mark: re.Match[str]) -> str:
        nonlocal last
        before = text[max(mark.start() - 20, 0) : mark.start()].rstrip(" ")
        number, lead = int(mark[1]), before[-1:]
        if not text[mark.end() : mark.end() + 9].strip():
            listed = lead == "\n" and number == last + 1 and not re.search(r"\b(?:answer|total|is)\W*$", before)
        elif not lead:
            listed = number == 1 and (text.startswith(" **", mark.end()) or (cut_off and len(text) > _FEW_TOKENS))
        elif lead == "\n":
            listed = number == 1 or last > 0
        else:
            listed = 0 < last == number - 1 and lead not in ":=+" and text[mark.end() :][:1] == " "
        if not listed and mark.start() not in starts:
            return mark[0]
        last = number
        return "\n- "

    return _NUMBERED.sub(bullet, text)
