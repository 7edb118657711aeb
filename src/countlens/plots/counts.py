"""An axis of counts, which may run from 0 to thousands."""

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator, NullLocator

_MOST_ON_A_LINEAR_AXIS = 50
_LEAST_RATIO_FOR_LOGARITHMS = 8  # Counts from 100 to 240 are better off on a linear axis.
_LINEAR_UP_TO = 2
_MOST_TICKS = 9
_MOST_LONG_TICKS = 6
_MARGIN = 0.045  # As a share of the axis, so that a mark at either end is whole


def count_axis(axis: Axis, lowest: float, highest: float) -> None:
    """Sets the scale, the ticks and the limits for counts from `lowest` to `highest`.

    Where small and large counts occur together, the scale is logarithmic but for the smallest, so that 0 has a place.
    """
    name = "x" if axis is axis.axes.xaxis else "y"
    if highest > _MOST_ON_A_LINEAR_AXIS and highest > _LEAST_RATIO_FOR_LOGARITHMS * lowest:
        set_scale = axis.axes.set_xscale if name == "x" else axis.axes.set_yscale
        set_scale("asinh", linear_width=_LINEAR_UP_TO)
        axis.set_minor_locator(NullLocator())
        ticks = _logarithmic_ticks(lowest, highest)
    else:
        ticks = _linear_ticks(lowest, highest)
    axis.set_ticks(ticks, [f"{tick:,}" for tick in ticks])

    scale = axis.get_transform()
    start, end = scale.transform([lowest, highest])
    margin = _MARGIN * (end - start)
    low, high = scale.inverted().transform([start - margin, end + margin])
    # Half a count on each side leaves room for series that are drawn side by side.
    axis.axes.set(**{f"{name}lim": (min(low, lowest - 0.6), max(high, highest + 0.6))})


def _linear_ticks(lowest: float, highest: float) -> list[int]:
    if lowest == highest:
        return [round(lowest)]
    most_steps = 10 if highest < 100 else 5
    ticks = MaxNLocator(most_steps, steps=[1, 2, 5, 10], integer=True).tick_values(lowest, highest)
    return [round(tick) for tick in ticks if lowest <= tick <= highest]


def _logarithmic_ticks(lowest: float, highest: float) -> list[int]:
    """The finest of 1, 2, 5, 10 and 1, 3, 10 and 1, 10 that has room. Long numbers need more of it."""
    powers = [10**exponent for exponent in range(int(np.log10(highest)) + 1)]
    most = _MOST_TICKS if highest < 3000 else _MOST_LONG_TICKS
    choices = [(1, 2, 5), (1, 3), (1,)] if highest < 1000 else [(1, 3), (1,)]
    for multiples in choices:
        candidates = [0] + [multiple * power for power in powers for multiple in multiples]
        ticks = [tick for tick in candidates if lowest <= tick <= highest]
        if len(ticks) <= most:
            return ticks
    return ticks[::2]
