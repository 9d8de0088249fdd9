"""A clock for Redis that a test can move."""

from pathlib import Path

from harness.preload import compile_library


class RedisClock:
    """Start Redis with `variables` in its environment."""

    def __init__(self, folder: Path) -> None:
        self._hours = folder / "hours-ahead"
        library = compile_library(Path(__file__).with_suffix(".c"), folder)
        self.variables = {"LD_PRELOAD": str(library), "HOURS_AHEAD_FILE": str(self._hours)}

    def set_ahead(self, hours: int) -> None:
        # Replaced in one step, so that Redis never reads an empty file.
        draft = self._hours.with_suffix(".next")
        draft.write_text(str(hours))
        draft.replace(self._hours)
