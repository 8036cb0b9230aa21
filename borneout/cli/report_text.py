"""The names that the hook's messages import from here."""

from borneout.display import one_line
from borneout.reporting.report_text import counted_as, headline

__all__ = ["counted_as", "headline", "one_line"]
