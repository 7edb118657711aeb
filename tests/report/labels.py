"""Finding labels that can't be read."""

from itertools import combinations
from unittest.mock import patch

from matplotlib.text import Text


def collisions(figure):
    """The texts that leave the figure, and the pairs that cover each other."""
    with patch.object(Text, "draw", autospec=True, side_effect=Text.draw) as draw:
        figure.draw_without_rendering()
    texts = {call.args[0] for call in draw.call_args_list}
    boxes = [(t.get_text(), t.get_window_extent().padded(-1)) for t in texts if t.get_visible() and t.get_text()]
    outside = [text for text, box in boxes if figure.bbox.count_contains(box.corners()) < 4]
    return outside + [(a, b) for (a, box), (b, other) in combinations(boxes, 2) if box.overlaps(other)]
