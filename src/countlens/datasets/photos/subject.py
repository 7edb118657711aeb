"""A label for a question that comes without one."""

import re

_HOW_MANY = re.compile(r"how many (?P<subject>[^?\n]+)", re.IGNORECASE)
_NARROWS_NOTHING = re.compile(
    r"( (are|is)( there| visible| shown| present| pictured)?| can (you see|be seen)| do you see)?"
    r"( in (the|this) (image|picture|photo|photograph|scene))?( in total)?[ .]*$",
    re.IGNORECASE,
)
_CONDITION = re.compile(r"(?<! that)(?<! which)(?<! who) (?=(are|is|have|has) (?!there\b))", re.IGNORECASE)


def subject_of(question: str) -> str:
    """What a question counts, with its condition: "cats", or "cats that are black".

    A way of asking may use the label in the question's place, so it must not ask for more. Where no subject can be
    found, the label is the whole question.
    """
    asked = _HOW_MANY.match(question)
    if not asked:
        return question
    subject = _NARROWS_NOTHING.sub("", asked["subject"], count=1)
    subject = re.sub(r" (are|is) there\b", "", subject, count=1)
    if not subject or subject.lower() in ("are", "is", "are there"):
        return question
    return _CONDITION.sub(" that ", subject, count=1)
