"""Numbers among the commands' options."""

from argparse import ArgumentTypeError


def parse_positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"give a whole number from 1, not {text!r}")
    return int(text)


def parse_cores(text: str) -> str:
    return text if text == "all" else str(parse_positive(text))
