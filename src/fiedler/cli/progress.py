"""A spinner with the current step and the time so far."""

import logging

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from fiedler.cli.summary import escape_control_characters


class ProgressLine(logging.Handler):
    """Shows each INFO message in place of the last. Warnings stay on the screen."""

    def __init__(self) -> None:
        super().__init__()
        columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
        self.progress = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
        self.task = self.progress.add_task("Starting", total=None)
        self.progress.start()

    def emit(self, record: logging.LogRecord) -> None:
        """Print a warning, or show an INFO message as the current step."""
        message = escape_control_characters(record.getMessage())
        if record.levelno > logging.INFO:
            self.progress.console.print(message, markup=False, highlight=False)
        else:
            self.progress.update(self.task, description=message, refresh=True)

    def close(self) -> None:
        """Remove the line from the terminal."""
        if self.progress.live.is_started:
            self.progress.stop()
        super().close()
