"""The `pcloud` command: arguments, progress bars, printing and exit codes."""

from pcloud.cli.main import main

__all__ = ["main"]
