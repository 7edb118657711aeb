"""The option `--columns`, which says what a user's table calls our columns."""

from argparse import Action, ArgumentError, ArgumentParser, Namespace
from typing import get_args

from countlens.datasets.specs import ColumnName


def add_columns_option(parser: ArgumentParser) -> None:
    """The command gets `columns`, as `photos.NAME.columns` takes it, or None."""
    parser.add_argument(
        "--columns",
        action=_AddColumns,
        metavar="OURS=YOURS",
        help="what your table calls our columns, such as count=gt,label=species",
    )


class _AddColumns(Action):
    """The option may be repeated, and each may hold several pairs."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, values: object, option_string: str | None = None
    ) -> None:
        columns = namespace.columns or {}
        for pair in str(values).split(","):
            ours, _, theirs = (part.strip() for part in pair.partition("="))
            if ours not in get_args(ColumnName) or not theirs:
                names = ", ".join(get_args(ColumnName))
                raise ArgumentError(self, f"write our name first, as in count=gt, not {pair!r}. Ours are {names}")
            if columns.setdefault(ours, theirs) != theirs:
                raise ArgumentError(self, f"{ours} is given twice")
        namespace.columns = columns
