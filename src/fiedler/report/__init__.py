"""A self-contained HTML page that shows a clustering and its diagnostics."""

from fiedler.report.page import write_report

__all__ = ["write_report"]
