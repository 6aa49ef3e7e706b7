"""From a world file to its model: `reading` makes a Document, and `Program` lowers it."""

from lyra_dsl.frontend.program import Program

__all__ = ["Program"]
