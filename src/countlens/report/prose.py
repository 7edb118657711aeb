"""Finishes the page's text: `backticks` become code, and each term links to its meaning."""

import re
from collections.abc import Iterable
from html import escape
from html.parser import HTMLParser

_LEFT_AS_TYPED = {"code", "pre", "samp"}
_UNLINKED = {"a", "label", "summary", "h1", "h2", "h3", "td", "dt"}
_PASSAGES = {"p", "li", "dd", "caption", "figcaption", "tr"}  # In each, a term is linked only once.
_BACKTICKS = re.compile(r"`([^`]+)`")


def anchor(prefix: str, text: str) -> str:
    """The id of a section or a term."""
    return "-".join([prefix, *re.findall(r"[a-z0-9]+", text.lower())])


class Linker(HTMLParser):
    """A term may list several names, as in "MAE, mean absolute error". Case and a plural make no difference."""

    def __init__(self, terms: Iterable[str]) -> None:
        super().__init__()
        self.used: set[str] = set()  # The terms that the text has mentioned so far
        self._term_of = {_plain(name): term for term in terms for name in term.split(", ")}
        names = [re.escape(name).replace(r"\ ", r"[\s-]") for name in sorted(self._term_of, key=len, reverse=True)]
        # Not within a name such as "m+counter-0" or "tables/probes.csv"
        self._pattern = re.compile(rf"(?<![\w+/.-])({'|'.join(names) or '(?!)'})s?(?![\w+/-]|\.\w)", re.IGNORECASE)
        self._written: list[str] = []
        self._open: list[str] = []  # Of the elements whose text is treated specially
        self._linked: set[str] = set()

    def finish(self, html: str, own_term: str = "") -> str:
        """`own_term` is the one that the text explains, which gets no link."""
        self._written, self._linked = [], {own_term}
        self.feed(html)
        self.close()
        return "".join(self._written)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _LEFT_AS_TYPED | _UNLINKED:
            self._open.append(tag)
        if tag in _PASSAGES:
            self._linked = set()
        self.handle_startendtag(tag, attrs)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._written.append(self.get_starttag_text() or "")

    def handle_endtag(self, tag: str) -> None:
        if self._open[-1:] == [tag]:
            self._open.pop()
        self._written.append(f"</{tag}>")

    def handle_data(self, data: str) -> None:
        if _LEFT_AS_TYPED.intersection(self._open):
            self._written.append(escape(data, quote=False))
            return
        for position, part in enumerate(_BACKTICKS.split(data)):
            text = escape(part, quote=False)
            is_code = position % 2
            self._written.append(f"<code>{text}</code>" if is_code else self._pattern.sub(self._link, text))

    def _link(self, match: re.Match[str]) -> str:
        term = self._term_of.get(_plain(match[1]))
        if term is None:  # A letter outside ASCII, whose other case is within it
            return match[0]
        self.used.add(term)
        if self._open or term in self._linked:
            return match[0]
        self._linked.add(term)
        return f'<a class="term" href="#{anchor("term", term)}">{match[0]}</a>'


def _plain(name: str) -> str:
    return re.sub(r"[\s-]", " ", name.lower())
