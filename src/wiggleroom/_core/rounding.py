"""Numbers as sentences and tables show them."""

import math


def number(value: float | None, like: float | None = None) -> str:
    """Rounded to the place of the fourth digit of `like`, or of itself. Empty where there is no value."""
    if value is None or math.isnan(value):
        return ""
    size = abs(value if like is None or not math.isfinite(like) else like)
    if not math.isfinite(value) or max(abs(value), size) >= 1e7 or 0 < size < 1e-3:
        return f"{value:.3g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")
    decimals = max(3 - math.floor(math.log10(size)), 0) if size else 3
    return f"{value:,.{min(decimals, 5, 7 - len(str(int(abs(value)))))}f}"


def with_spread(value: float | None, spread: float | None, like: float | None = None) -> str:
    like = value if like is None else like
    return number(value, like) + (f" ± {number(spread, like)}" if spread and not math.isnan(spread) else "")


def df_text(df: float) -> str:
    return "" if math.isnan(df) else f"{df:,.0f}" if abs(df) >= 1000 else f"{df:.1f}"
