"""Users' text in LaTeX: it stays text, and pdflatex can set it without any package."""

import re
import unicodedata

_ESCAPES = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",  # Some languages of babel make it a command.
} | {character: f"\\{character}" for character in "&%$#_{}"}

_SET_BY_PDFLATEX = "ßøØæÆœŒłŁ°±µ·\N{MULTIPLICATION SIGN}\N{EN DASH}\N{EM DASH}\N{RIGHT SINGLE QUOTATION MARK}"
_ACCENTS = "\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327"
_LAST_LATIN = "\N{LATIN SMALL LETTER Z WITH CARON}"
_GREEK = {
    unicodedata.lookup(f"GREEK SMALL LETTER {name.replace('lambda', 'lamda')}"): rf"$\{name}$"
    for name in (
        "alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa", "lambda", "mu", "nu",
        "xi", "pi", "rho", "sigma", "tau", "upsilon", "phi", "chi", "psi", "omega",
    )
}  # fmt: skip


def escape(text: str) -> str:
    """On one line. A character that pdflatex lacks is set by XeLaTeX and LuaLaTeX, and shows its code otherwise."""
    one_line = " ".join(unicodedata.normalize("NFC", text).split())
    escaped = "".join(map(_escape_character, one_line))
    return re.sub("-(?=-)", "-{}", escaped)  # Two hyphens would become a dash.


def row(cells: list[str]) -> str:
    """A row of a tabular, from cells that are LaTeX already."""
    return " & ".join(cells) + r" \\"


def _escape_character(character: str) -> str:
    if character in _ESCAPES:
        return _ESCAPES[character]
    if character in _GREEK:
        return _GREEK[character]
    if not character.isprintable():
        return ""
    if character.isascii() or character in _SET_BY_PDFLATEX or _is_accented_letter(character):
        return character
    return rf"\ifdefined\Umathchar {character}\else(U+{ord(character):04X})\fi{{}}"


def _is_accented_letter(character: str) -> bool:
    accents = unicodedata.normalize("NFD", character)[1:]
    return character <= _LAST_LATIN and len(accents) == 1 and accents in _ACCENTS
