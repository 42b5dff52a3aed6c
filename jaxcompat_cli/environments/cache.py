"""Where environments, built projects and logs are kept."""

from __future__ import annotations

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

KINDS = "environments", "projects", "logs"
_UNFINISHED = ".unfinished-"


def root() -> Path:
    if chosen := os.environ.get("JAXCOMPAT_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "jaxcompat")


def folder(kind: str) -> Path:
    path = root() / kind
    path.mkdir(parents=True, exist_ok=True)
    return path


def entry(kind: str, name: str, contents: object, make: Callable[[Path], None]) -> Path:
    """The folder that has these contents. If there is none yet, `make` fills a new one.

    It is made under another name and then renamed, and never changes afterwards. So one that exists
    is whole, and two runs at once need no lock.
    """
    digest = hashlib.sha256(repr(contents).encode(errors="backslashreplace")).hexdigest()
    path = folder(kind) / f"{name}-{digest[:12]}"
    if not path.exists():
        with tempfile.TemporaryDirectory(prefix=_UNFINISHED, dir=path.parent) as scratch:
            make(made := Path(scratch, "entry"))
            try:
                made.rename(path)
            except OSError:
                if not path.exists():  # Otherwise another run was quicker.
                    raise
    return path


def entries() -> list[Path]:
    return sorted(path for kind in KINDS for path in (root() / kind).glob("*"))


def size(path: Path) -> int:
    """In bytes. uv links the same files into many environments, so the disk may hold far fewer."""
    files = (Path(parent, name) for parent, _, names in os.walk(path) for name in names)
    return sum(file.lstat().st_size for file in files)


def remove(path: Path) -> None:
    """It loses its name first, so that an interrupt leaves nothing that looks whole."""
    scratch = Path(tempfile.mkdtemp(prefix=_UNFINISHED, dir=path.parent))
    path.rename(scratch / "entry")
    shutil.rmtree(scratch)
