"""Words for text and plots: what settings and criteria are called, and how names are written."""

from wiggleroom._core.types import Setting

_CRITERIA = {"aicc": "AICc", "cp": "Cp"}


def criterion_name(criterion: str) -> str:
    return _CRITERIA.get(criterion, criterion.upper())


def capital(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the other letters alone."""
    return text[:1].upper() + text[1:]


def plural(noun: str, count: int) -> str:
    """The noun as it follows this count."""
    return noun if count == 1 else f"{noun}s"


def printable(text: object) -> str:
    """On one line, with a space for each control character."""
    return "".join(char if char.isprintable() else " " for char in str(text))


def setting_text(setting: Setting) -> str:
    """Parameters by their own names, without the steps that lead to them."""
    return ", ".join(
        f"{name.rpartition('__')[2]}={f'{value:g}' if isinstance(value, float) else value}"
        for name, value in setting.items()
    )
