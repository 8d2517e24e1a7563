"""Displays that keep their numbers, and redraw without refitting."""

from wiggleroom.plots.additive import AdditiveDisplay
from wiggleroom.plots.complexity import ComplexityDisplay
from wiggleroom.plots.shattering import ShatteringDisplay
from wiggleroom.plots.surrogate import SurrogateLossDisplay

__all__ = ["AdditiveDisplay", "ComplexityDisplay", "ShatteringDisplay", "SurrogateLossDisplay"]
