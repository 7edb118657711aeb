"""A report as its reader sees it."""

import html
import re


def visible(markup):
    """The text of some HTML in one line, without the config. Links to terms and code leave no trace."""
    markup = re.sub(r"<pre>.*</pre>|</?(a|code|b|samp)\b[^>]*>", "", markup, flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def report_text(results):
    return visible((results / "report.html").read_text())
