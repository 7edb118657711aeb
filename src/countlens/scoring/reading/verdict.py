"""Which of an answer's numbers is its count."""

import re

from countlens.scoring.reading.labels import Fit, Label
from countlens.scoring.reading.mentions import CORRECTION, Mention, Rank, mentions
from countlens.scoring.reading.prose import Sentence, sentences

_REFUSAL = re.compile(
    r"\b(?:(?:can't|cannot|can not|couldn't|unable to|not able to|(?:impossible|not possible|hard|difficult) to) "
    r"(?!(?:see|find) $)|(?:don't|do not) know|not sure|no way to)"
)
_DESPITE = re.compile(r"\b(?:but|however|though|estimate)\b|;|, (?=i |there |it )")
_DANGLING = re.compile(r"(?:[,:(+=-]|\b(?:the|an?|and|or|of|on|in|is|are|to|with|that|which|but|so|at|by))$")
_WORKING = re.compile(r"\b(?:let me(?! know)|let's|let us|to (?:count|determine|find)|first,|i need to|step \d)")
_CHECKING = re.compile(r"\blet(?: me|'s) (?:check|verify|look|double|re)")
_MORE_TO_COME = re.compile(r"\b(?:and|or|to|x|plus|times)\b[ \d]*$|-$|[+=]|\d rows of")
_ADDED = re.compile(r"\b(?:also|additionally|in addition|as well as|plus|along with)\b")
_BREAKDOWN = re.compile(r"[:(—]| - |(?<!along )\b(?:with|including|consisting|comprising)\b")
_WITHDRAWN = re.compile(r"\b(?:initially|at first|originally)\b|\b(?:whether|ask\w+ if) there")
_SUPPOSED = re.compile(r"\b(?:may|might|could|usually|typically|normally)\b")
_EACH = re.compile(r"(?:^|, |\b(?:with|and|in) )each (?!other)[^,;:]*$")
_GOES_ON = re.compile(
    r"(?:\b(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred(?: and)?|(?<!\d, )\b\d+,\d{0,2}|[-~+]| or| to)$"
)
_TAKEN = re.compile(r"\b(?:subtract|remov(?:e|ing)\b|tak\w+ away)")
_DEFINITE = re.compile(r"\b(?:the|both|these|all|each) (?:of the )?\w+")


def decide(text: str, label: Label, cut_off: bool, otherwise: int | None) -> int | None:
    """`otherwise` is the count if the text has no word on it."""
    said = sentences(text, cut_off)
    every = list(mentions(said, label))
    found = _about_the_label(_asserted(every, said), said, label)
    if not found or (otherwise is not None and all(m.fit is Fit.OTHER for m in found)):
        return None if cut_off else otherwise
    if (chosen := _choose(found, said)) is None:
        return None
    end = said[-1]
    if cut_off and chosen.sentence == len(said) - 1 and _GOES_ON.search(end.text[-40:]):
        return None
    trails_off = (chosen.local or chosen.sentence < len(said) - 1) and end.text[-1].isalpha() and not end.listed
    if (cut_off or trails_off or _DANGLING.search(end.text)) and not _was_settled(chosen, every, said):
        return None
    return chosen.value


def _asserted(found: list[Mention], said: list[Sentence]) -> list[Mention]:
    """Without the numbers in a question, a refusal, a first impression or "4 in each row"."""
    refuses = any(_REFUSAL.search(sentence.text) for sentence in said)

    def asserted(m: Mention) -> bool:
        if (said[m.sentence].text.endswith("?") and m.before) or _REFUSAL.search(_DESPITE.split(m.before)[-1]):
            return False
        if _WITHDRAWN.search(m.before.rpartition("but ")[2]) or re.search(
            r"\beach$|\b(?:(?:in|on|at) each|per)\b", m.after
        ):
            return False
        year = m.before and m.fit < Fit.NOUN and re.fullmatch(r"\d{4}(?<!00)", m.word)
        if m.rank <= Rank.PLAIN and not m.stated and (year or _EACH.search(m.before)):
            return False
        if m.before.endswith("the ") and m.fit is Fit.OTHER:  # "The two lines cross" takes its number as known.
            return False
        # "No" and "another" are common words, and count only where they plainly speak of the thing.
        if m.implied and m.fit < Fit.NOUN and not (m.extra and m.fit is Fit.BARE):
            return m is found[0] and (m.sentence == 0 or m.stated) and not m.extra
        return not refuses or m.fit > (Fit.BARE if m.word == "one" else Fit.OTHER) or m.stated or m.word == "any"

    def supposed(m: Mention) -> bool:
        doubted = _SUPPOSED.search(m.before.rpartition(",")[2] + m.after)
        return bool(doubted and m.value is not None and m.rank < Rank.ANSWER and not CORRECTION.search(m.before))

    kept = [m for m in found if m.fit is not Fit.GROUP and asserted(m)]
    return [m for m in kept if not supposed(m)] or kept


def _about_the_label(found: list[Mention], said: list[Sentence], label: Label) -> list[Mention]:
    best = max((m.fit for m in found), default=Fit.OTHER)
    if best >= Fit.NOUN:
        total = sum(m.value or 0 for m in found if m.fit is best)
        return [
            m
            for m in found
            if m.fit is best
            or (m.fit is Fit.BARE and not (label.qualities and best is Fit.EXACT and m.described))
            or (m.rank is Rank.ANSWER and not m.before.endswith("{"))
            or (m.rank is Rank.CONCLUSION and m.value == total)
        ]
    # Another noun may be a synonym, unless the answer goes on to bring in the label as something new.
    named = max((i for i, (text, _) in enumerate(said) if label.named_in(_DEFINITE.sub("", text))), default=-1)
    return [m for m in found if m.fit is Fit.BARE or m.rank >= Rank.CONCLUSION or m.sentence >= named]


def _choose(found: list[Mention], said: list[Sentence]) -> Mention | None:
    """The last answer or conclusion; failing that, the opening statement, unless it is one part of several."""
    first, last = found[0], found[-1]
    if (
        last.sentence == len(said) - 1
        and last.word.isdigit()
        and _stands_alone(last, said)
        and not _stands_alone(first, said)
    ):
        return last
    ranks = [Rank.PART if _is_aside(m, first, said[m.sentence].listed) else m.rank for m in found]
    best = max(ranks)
    if best is Rank.PART:
        if first.after.startswith(" of wh"):  # "Many fish, one of which is red".
            return first if first.fit is Fit.EXACT and len(found) == 1 else None
        for_all = first.fit is Fit.EXACT and not first.local and (first.share or first.stated)
        return first if len(found) == 1 and not first.extra and (for_all or len(said) == 1) else None
    top = [i for i, rank in enumerate(ranks) if rank is best]
    index = top[0] if best is Rank.PLAIN else top[-1]
    if best is Rank.ANSWER and len({found[i].value for i in top if found[i].sentence == found[index].sentence}) > 1:
        return None
    doubt = max((i for i, sentence in enumerate(said) if CORRECTION.search(sentence.text)), default=-1)
    if doubt >= found[index].sentence:
        revised = (i for i, m in enumerate(found) if m.sentence >= doubt and (ranks[i] > Rank.PLAIN or m.whole))
        index = max([index, *revised])
    chosen, rest = found[index], found[index + 1 :]
    if best < Rank.ANSWER and rest and _closes(found):
        return last
    taken = any(_TAKEN.search(text) for text, _ in said[chosen.sentence + 1 :])
    if taken and best < Rank.ANSWER and not re.search("left|remain", chosen.before + chosen.after):
        return last if last.sentence == len(said) - 1 and last.rank > Rank.PART else None
    if chosen.rank is Rank.PLAIN and index and (chosen.local or not (chosen.stated or chosen.fit >= Fit.NOUN)):
        return None
    # "Two men and a woman" are not two people.
    article = rf"\b{re.escape(chosen.word + chosen.after)}and an? |^[^:]*\ban? \w+,? and {re.escape(chosen.word)}\b"
    if chosen.fit is Fit.OTHER and chosen.rank is Rank.PLAIN and re.search(article, said[chosen.sentence].text):
        return None
    return None if rest and _is_one_of_several(chosen, rest) else chosen


def _stands_alone(mention: Mention, said: list[Sentence]) -> bool:
    return mention.rank > Rank.PART and said[mention.sentence].text.strip(" .!{}[]()'") == mention.word


def _is_aside(mention: Mention, first: Mention, listed: bool) -> bool:
    """A conclusion about something else, a subtotal or a supposition doesn't overrule the opening count."""
    if mention is first or mention.rank is not Rank.CONCLUSION or first.rank is Rank.PART or first.local:
        return False
    clause = mention.before + mention.after
    if re.search(r"subtract|remov|\badd|left|leav|remain", clause) or CORRECTION.search(mention.before):
        return False
    minor = (mention.fit is Fit.OTHER and not mention.stated) or (listed and first.whole and "=" not in clause)
    return (minor and (mention.value or 0) < (first.value or 0)) or bool(re.search(r"\bif\b", clause))


def _closes(found: list[Mention]) -> bool:
    """Whether the last number gathers those before it."""
    *earlier, last = found
    if last.rank is Rank.PART or last.local or last.sentence == earlier[-1].sentence or _ADDED.search(last.before):
        return False
    if last.fit is Fit.OTHER and any(
        m.rank > Rank.PART and not m.local and (m.stated or not m.sentence) for m in earlier
    ):
        return False
    values = [m.value or 0 for m in earlier]
    return (len(values) > 1 and last.value == sum(values)) or (last.whole and (last.value or 0) >= max(values))


def _is_one_of_several(chosen: Mention, rest: list[Mention]) -> bool:
    """Whether the next number stands beside this one, as in "2 red and 3 blue", and isn't a share of it."""
    other = rest[0]
    beside = [m for m in rest if m.sentence == chosen.sentence]
    alike = (chosen.local and other.local) or chosen.before[-2:] == other.before[-2:] == ": "
    if alike and not beside and chosen.rank is Rank.PLAIN and other.fit is chosen.fit is Fit.OTHER:
        return True
    if _BREAKDOWN.search(other.before) if beside else (chosen.rank is Rank.ANSWER or other.fit is Fit.OTHER):
        return False
    joined = bool(beside and re.search(r"\b(?:and|while) (?:there (?:is|are) )?$", other.before))
    joined |= chosen.fit is Fit.OTHER and any(m.before.endswith(", and ") for m in beside[1:])
    if not joined and len(rest) > 1 and sum(m.value or 0 for m in rest) == chosen.value:
        return False
    larger = (other.value or 0) > (chosen.value or 0)
    if other.share or (other.described and chosen.stated and not larger):
        return False
    return bool(
        joined
        or other.extra
        or _ADDED.search(other.before)
        or (chosen.stated and chosen.narrowed and other.stated and other.narrowed and chosen.after != other.after)
        or (chosen.local and other.local and other.value != 0)
        or (other.before.endswith(", ") and any(m.before.endswith(("and ", "or ")) for m in beside))
        or (larger and other.fit >= max(chosen.fit, Fit.NOUN) and chosen.rank is Rank.PLAIN)
    )


def _was_settled(chosen: Mention, every: list[Mention], said: list[Sentence]) -> bool:
    """Whether an answer that broke off had given its count, and was only talking on."""
    texts = [sentence.text for sentence in said]
    since = " ".join([chosen.after, *texts[chosen.sentence + 1 :]])
    if CORRECTION.search(since) or _CHECKING.search(since) or chosen.local or chosen.rank is Rank.PART:
        return False
    complete = chosen.sentence < len(said) - 1
    if chosen.rank is Rank.ANSWER:
        return True
    if chosen.rank is Rank.CONCLUSION and complete and chosen is every[-1]:
        total = chosen.fit >= Fit.NOUN or "total" in chosen.before
        return total and not said[chosen.sentence].listed and not _WORKING.search(since)
    if all(m.word == chosen.word for m in every):  # "3. There are 3".
        chosen, complete = every[0], every[0].sentence < len(said) - 1
    if chosen is not every[0] or _WORKING.search(" ".join([*texts[: chosen.sentence], chosen.before])):
        return False
    if chosen.sentence:
        return complete and chosen.whole
    # Deep in a sentence, a number that lost its noun may have been a number of anything.
    if chosen.fit < Fit.NOUN and not chosen.stated and len(chosen.before.split()) > 4:
        return complete
    return complete or not (_MORE_TO_COME.search(texts[0]) or CORRECTION.search(texts[0]))
