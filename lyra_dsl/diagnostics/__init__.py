"""Places in a file, and the errors that point at them."""

from lyra_dsl.diagnostics.errors import Diagnostic, WorldError
from lyra_dsl.diagnostics.excerpt import printable
from lyra_dsl.diagnostics.span import Source, Span
from lyra_dsl.diagnostics.suggest import did_you_mean

__all__ = ["Diagnostic", "Source", "Span", "WorldError", "did_you_mean", "printable"]
