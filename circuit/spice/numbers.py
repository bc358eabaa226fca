"""Numbers as SPICE spells them."""

import math
from decimal import Decimal

_WRITTEN = {-15: "f", -12: "p", -9: "n", -6: "u", -3: "m", 3: "k", 6: "Meg", 9: "G", 12: "T"}


def number(value: float) -> str:
    """Thirteen digits with a scale factor: `4.7k`. That hides the rounding in 1/(1/4700), and nothing that matters."""
    if not math.isfinite(value):
        raise ValueError(f"a deck cannot hold {value}")
    digits = Decimal(f"{value + 0.0:.13g}")
    exponent = 3 * (digits.adjusted() // 3)
    if exponent not in _WRITTEN or 0.1 <= abs(value) < 1:
        return f"{value + 0.0:.13g}"
    return f"{digits.scaleb(-exponent).normalize():f}{_WRITTEN[exponent]}"
