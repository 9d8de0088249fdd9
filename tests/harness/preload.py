"""Small C libraries that tests load into a program with LD_PRELOAD."""

import subprocess
from pathlib import Path


def compile_library(source: Path, folder: Path) -> Path:
    library = folder / f"{source.stem}.so"
    if not library.exists():
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    return library
