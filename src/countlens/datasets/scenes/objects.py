"""The objects that scenes are made of, written as in the config: "red square"."""

import re

SHAPES = ("square", "circle", "triangle", "star", "plus")
COLORS = {
    "red": (255, 0, 0),
    "green": (0, 255, 0),
    "blue": (0, 0, 255),
    "magenta": (255, 0, 255),
    "yellow": (255, 255, 0),
    "cyan": (0, 255, 255),
    "white": (255, 255, 255),
}
SIZES = {"large": 1.0, "small": 0.5}

BLACK = "black"
BACKGROUND_COLORS = {BLACK: (0, 0, 0), "grey": (128, 128, 128), "gray": (128, 128, 128), **COLORS}
PATTERNS = ("noise", "texture")


def plural(name: str) -> str:
    return name + ("es" if name.endswith("s") else "s")


def background_color(background: str) -> tuple[int, int, int] | None:
    """The colour that a name or a code such as #808080 stands for. None for a pattern or a picture."""
    if re.fullmatch(r"#[0-9a-fA-F]{6}", background):
        red, green, blue = bytes.fromhex(background[1:])
        return red, green, blue
    return BACKGROUND_COLORS.get(background)


def is_picture(background: str) -> bool:
    """Whether a background names a file or folder of the user's."""
    return background not in PATTERNS and background_color(background) is None
