"""A figure whose panels lie side by side, and can then be stacked for a phone."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator

# Lengths are in inches. On a screen of 360 pixels, letters of 7 points in a narrow figure are 9.7 pixels high.
NARROW_WIDTH = 3.6
_LEAST_WIDE_WIDTH = 5
_SCREEN_HEIGHT = 5.5  # A taller panel has its scale on top too.
_LINE_HEIGHT = 0.16
_AROUND_A_PANEL = 0.8  # For its title, and the ticks and label below it
_LETTERS_IN_A_ROW_NAME = 16
_LETTERS_IN_A_HEADING = 44


class PanelFigure(Figure):
    """Made by `plots.style.panels`. It is drawn once, saved wide, and then stacked and saved again."""

    def __init__(
        self, n: int, columns: int, width: float, heights: Sequence[float], share_y: bool, narrow_columns: int
    ):
        """`width` is that of one panel, and `heights` has one for each row of panels."""
        super().__init__(figsize=(max(width * columns, _LEAST_WIDE_WIDTH), sum(heights) + 0.1), layout="constrained")
        self._columns = columns
        self._heights = heights
        self._narrow_columns = narrow_columns
        self._heading = self.text(0, 0, "")

        grid = self.add_gridspec(len(heights), columns, height_ratios=_inner_heights(heights))
        self.panels: list[Axes] = []
        for index in range(n):
            first = self.panels[0] if share_y and self.panels else None
            panel = self.add_subplot(grid[index], sharey=first)
            if share_y and index % columns:
                panel.tick_params(labelleft=False)
            self.panels.append(panel)

    def suptitle(self, t: str, **kwargs: Any) -> Any:
        """A heading over all panels, for which the figure grows."""
        self._grow(2 * _LINE_HEIGHT)
        self._heading = super().suptitle(t, wrap=True, **kwargs)
        return self._heading

    def add_legend(self, entries: dict[str, Artist], place: Any, title: str = "", font_size: float = 9) -> None:
        """A legend outside the panels, in as many columns as fit. The figure grows to hold it."""
        entry_width = (0.55 + 0.07 * max(len(label) for label in entries)) * font_size / 9
        columns = max(int(self.get_figwidth() / entry_width), 1)
        rows = math.ceil(len(entries) / columns)
        self._grow(0.1 + 0.2 * (rows + len(title.splitlines())))
        self.legend(list(entries.values()), list(entries), loc=place, ncols=columns, title=title, fontsize=font_size)

    def legend_entries(self) -> dict[str, Artist]:
        """Everything in the panels that has a label, once for each label."""
        entries: dict[str, Artist] = {}
        for panel in self.panels:
            handles, labels = panel.get_legend_handles_labels()
            entries.update(zip(labels, handles, strict=True))
        return entries

    def stack(self) -> None:
        """Turns the figure into its narrow form, in which the panels lie below each other in their order."""
        heights = []
        for index, panel in enumerate(self.panels):
            self._label_fully(index)
            needed = _wrap_row_names(panel) * _LINE_HEIGHT + _AROUND_A_PANEL
            heights.append(max(self._heights[index // self._columns], needed))

        columns = self._narrow_columns
        row_heights = [max(heights[start : start + columns]) for start in range(0, len(heights), columns)]
        self.set_size_inches(NARROW_WIDTH, sum(row_heights) + 0.1)
        grid = self.add_gridspec(len(row_heights), columns, height_ratios=_inner_heights(row_heights))
        for index, panel in enumerate(self.panels):
            panel.set_subplotspec(grid[index])
        self._move_legend_up()
        self.set_layout_engine("constrained")

    def _label_fully(self, index: int) -> None:
        """Gives a panel the labels that it shared with its row and its column, which will no longer be near it."""
        panel = self.panels[index]
        column = self.panels[index % self._columns :: self._columns]
        first_in_row = self.panels[index - index % self._columns]
        is_tall = self._heights[index // self._columns] > _SCREEN_HEIGHT
        panel.set_title(panel.get_title() or column[0].get_title(), size=9, wrap=True, pad=20 if is_tall else None)
        if is_tall:
            panel.tick_params(top=True, labeltop=True)
        panel.set_xlabel(panel.get_xlabel() or column[-1].get_xlabel(), wrap=True)
        if index % self._narrow_columns == 0:
            panel.set_ylabel(panel.get_ylabel() or first_in_row.get_ylabel())
            panel.tick_params(labelleft=True)

    def _move_legend_up(self) -> None:
        """A reader who scrolls down needs the legend first. The heading becomes its title, since both want the top."""
        heading = textwrap.fill(self._heading.get_text(), _LETTERS_IN_A_HEADING)
        if self.legends:
            self.legends.pop()
            self._heading.set(text="", in_layout=False)
            self.add_legend(self.legend_entries(), "outside upper center", heading, font_size=8)
        elif heading:
            self._heading.set(text=heading, size=9)
            self._grow(_LINE_HEIGHT * (1 + len(heading.splitlines())))

    def _grow(self, inches: float) -> None:
        self.set_figheight(self.get_figheight() + inches)


def _inner_heights(heights: Sequence[float]) -> list[float]:
    """Roughly what is left of each height for the panel itself."""
    return [max(height - _AROUND_A_PANEL, 0.3) for height in heights]


def _wrap_row_names(panel: Axes) -> int:
    """Breaks long names on the y axis into lines. Returns how many lines high the panel must be, if any is long."""
    if not isinstance(panel.yaxis.get_major_locator(), FixedLocator):
        return 0
    names = [label.get_text() for label in panel.get_yticklabels()]
    if all(len(name) <= _LETTERS_IN_A_ROW_NAME and "\n" not in name for name in names):
        return 0
    wrapped = [_wrap_lines(name) for name in names]
    panel.set_yticks(panel.get_yticks(), wrapped, size=8)
    return len(names) * max(len(name.splitlines()) for name in wrapped)


def _wrap_lines(text: str) -> str:
    return "\n".join(textwrap.fill(line, _LETTERS_IN_A_ROW_NAME) for line in text.splitlines())
