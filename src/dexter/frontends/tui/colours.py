"""The ways in which a theme can write a colour, and how a terminal is told of it.

OKLab and OKHSL are Björn Ottosson's colour spaces; the constants are from their definitions.
"""

import math
import re

Rgb = tuple[int, int, int]
Colour = Rgb | int | None
"""Red, green and blue; or an index into the terminal's palette; or its default."""

_HEX = re.compile(r"#([0-9a-f]{3}|[0-9a-f]{6})")
_NUMBER = r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?)(%|deg)?[\s,]*"
_FUNCTION = re.compile(rf"(oklch|okhsl)\({_NUMBER}{_NUMBER}{_NUMBER}\)")
_FULL_CHROMA = 0.4
_CUBE = (0, 95, 135, 175, 215, 255)
_SEARCH_STEPS = 16


def parse_colour(value: str | int) -> Colour:
    """Raises ValueError."""
    text = str(value).strip().lower()
    if not text:
        return None
    if text.isdecimal() and int(text) < 256:
        return int(text)
    if found := _HEX.fullmatch(text):
        digits = found[1] if len(found[1]) == 6 else "".join(2 * digit for digit in found[1])
        red, green, blue = bytes.fromhex(digits)
        return red, green, blue
    if not (found := _FUNCTION.fullmatch(text)):
        raise ValueError(f"{value!r} is neither a colour nor a variable")
    a, b, c = (float(found[n]) / (100 if found[n + 1] == "%" else 1) for n in (2, 4, 6))
    if found[1] == "okhsl":
        return _okhsl(a, min(max(b, 0), 1), c)
    return _oklch(a, b * _FULL_CHROMA if found[5] == "%" else b, c)


def sgr(colour: Colour, background: bool, true_colour: bool) -> str:
    """The parameters of the escape code that selects the colour."""
    layer = 48 if background else 38
    if colour is None:
        return ""
    if isinstance(colour, int):
        return f"{layer};5;{colour}"
    if true_colour:
        return f"{layer};2;{colour[0]};{colour[1]};{colour[2]}"
    return f"{layer};5;{_nearest_index(colour)}"


def _nearest_index(colour: Rgb) -> int:
    steps = [min(range(6), key=lambda n: abs(_CUBE[n] - channel)) for channel in colour]
    grey = min(23, max(0, round((sum(colour) / 3 - 8) / 10)))
    options = {
        16 + 36 * steps[0] + 6 * steps[1] + steps[2]: [_CUBE[n] for n in steps],
        232 + grey: [8 + 10 * grey] * 3,
    }
    return min(options, key=lambda index: math.dist(options[index], colour))


def _linear(lightness: float, chroma: float, hue: float) -> list[float]:
    a, b = chroma * math.cos(math.radians(hue)), chroma * math.sin(math.radians(hue))
    long = (lightness + 0.3963377774 * a + 0.2158037573 * b) ** 3
    medium = (lightness - 0.1055613458 * a - 0.0638541728 * b) ** 3
    short = (lightness - 0.0894841775 * a - 1.2914855480 * b) ** 3
    return [
        4.0767416621 * long - 3.3077115913 * medium + 0.2309699292 * short,
        -1.2684380046 * long + 2.6097574011 * medium - 0.3413193965 * short,
        -0.0041960863 * long - 0.7034186147 * medium + 1.7076147010 * short,
    ]


def _most_chroma(lightness: float, hue: float, ceiling: float = 1) -> float:
    """The most that keeps every channel between 0 and `ceiling`."""
    low, high = 0.0, 1.0
    for _ in range(_SEARCH_STEPS):
        middle = (low + high) / 2
        inside = all(0 <= channel <= ceiling for channel in _linear(lightness, middle, hue))
        low, high = (middle, high) if inside else (low, middle)
    return low


def _oklch(lightness: float, chroma: float, hue: float) -> Rgb:
    lightness = min(max(lightness, 0), 1)
    channels = _linear(lightness, min(max(chroma, 0), _most_chroma(lightness, hue)), hue)
    curved = (12.92 * c if c <= 0.0031308 else 1.055 * c ** (1 / 2.4) - 0.055 for c in channels)
    red, green, blue = (round(255 * min(max(c, 0), 1)) for c in curved)
    return red, green, blue


def _okhsl(hue: float, saturation: float, level: float) -> Rgb:
    lightness = (level * level + 0.206 * level) / (1.206 / 1.03 * (max(level, 0) + 0.03))
    if not 0.001 < level < 0.999:
        return _oklch(level, 0, hue)
    # Three chromas, for saturations near 0, of 0.8 and of 1, are joined by two rational curves.
    most = _most_chroma(lightness, hue)
    slope = _most_chroma(1, hue, math.inf)
    cusp = max(_linear(1, slope, hue)) ** (-1 / 3)
    triangle = min(lightness * slope, (1 - lightness) * cusp * slope / (1 - cusp))
    rising, falling = _middle_slopes(math.cos(math.radians(hue)), math.sin(math.radians(hue)))
    rounded = ((lightness * rising) ** -4 + ((1 - lightness) * falling) ** -4) ** -0.25
    middle = 0.9 * most / triangle * rounded
    least = ((lightness * 0.4) ** -2 + ((1 - lightness) * 0.8) ** -2) ** -0.5
    if saturation < 0.8:
        start, end, gain, t = 0.0, middle, 0.8 * least, saturation / 0.8
    else:
        start, end, gain, t = middle, most, 0.3125 * middle**2 / least, (saturation - 0.8) / 0.2
    chroma = start + t * gain / (1 - (1 - gain / (end - start)) * t) if end > start else start
    return _oklch(lightness, chroma, hue)


def _middle_slopes(a: float, b: float) -> tuple[float, float]:
    inner = -2.13704948 - 10.02301043 * b + a * (-4.24894561 + 5.38770819 * b + 4.69891013 * a)
    rising = 7.44778970 + 4.15901240 * b + a * (-2.19557347 + 1.75198401 * b + a * inner)
    inner = -0.27087943 + 0.61223990 * b + a * (0.00299215 - 0.45399568 * b - 0.14661872 * a)
    falling = 1.61320320 - 0.68124379 * b + a * (0.40370612 + 0.90148123 * b + a * inner)
    return 0.11516993 + 1 / rising, 0.11239642 + 1 / falling
