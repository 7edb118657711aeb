"""Whether an object can be seen against what lies behind it."""

import numpy as np
from numpy.typing import NDArray

_LEAST_DISTANCE = 15  # In CIELAB, where about 2 is the least that people notice

# From linear sRGB to CIE XYZ, with each row divided by the value of white (D65).
_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
_TO_XYZ /= _TO_XYZ.sum(axis=1, keepdims=True)


def stands_out(front: NDArray[np.integer], behind: NDArray[np.integer]) -> NDArray[np.bool_]:
    """For two lists of RGB colours [n, 3], whether each pair looks plainly different."""
    distances: NDArray[np.float64] = np.linalg.norm(to_lab(front) - to_lab(behind), axis=1)
    return distances >= _LEAST_DISTANCE


def to_lab(colors: NDArray[np.integer]) -> NDArray[np.float64]:
    """From sRGB [n, 3] with values up to 255 to CIELAB [n, 3], where distances follow what people see."""
    encoded = colors / 255
    linear = np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)
    xyz = linear @ _TO_XYZ.T
    x, y, z = np.where(xyz > (6 / 29) ** 3, np.cbrt(xyz), xyz / (3 * (6 / 29) ** 2) + 4 / 29).T
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], axis=1)
