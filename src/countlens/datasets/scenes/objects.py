"""The objects that scenes are made of, written as in the config: "red square"."""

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


def plural(name: str) -> str:
    return name + ("es" if name.endswith("s") else "s")
