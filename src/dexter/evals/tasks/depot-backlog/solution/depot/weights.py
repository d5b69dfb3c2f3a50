import math
import re
from fractions import Fraction

GRAMS = {"g": 1, "kg": 1000, "t": 1_000_000}


def grams(text):
    """Whole grams, rounded up, for a weight such as "2.5 kg" or "40G".

    The decimal mark is a point or a comma. Spaces around the parts and the case of the unit do not
    matter. Any other text raises ValueError.
    """
    found = re.fullmatch(r" *(\d+(?:[.,]\d+)?) *(g|kg|t) *", text.lower())
    if not found:
        raise ValueError(f"not a weight: {text}")
    return math.ceil(Fraction(found[1].replace(",", ".")) * GRAMS[found[2]])
