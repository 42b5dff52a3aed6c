"""Show or clear the environments and logs that `test` and `run --jax` keep."""

from __future__ import annotations

import argparse

from jaxcompat_cli.environments import cache
from jaxcompat_cli.errors import CLEAN, CommandError
from jaxcompat_cli.terminal import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Set JAXCOMPAT_CACHE to keep them in another folder."
    parser.add_argument("--clear", action="store_true", help="delete them all")


def run(args: argparse.Namespace) -> int:
    entries = cache.entries()
    try:
        if args.clear:
            for path in entries:
                cache.remove(path)
            print(printable(f"Removed {len(entries)} from {cache.root()}"))
            return CLEAN
        print(printable(str(cache.root())))
        for path in entries:
            print(printable(f"{cache.size(path) / 1e6:8.0f} MB  {path.parent.name}/{path.name}"))
    except OSError as error:
        raise CommandError(f"The cache is in use, or cannot be changed: {error}") from None
    return CLEAN
