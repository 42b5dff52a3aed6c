"""Read a JSON list of programs, run each, and print what became of it."""

import json
import sys
import warnings
from pathlib import Path


def outcome(program):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            exec(program, {})
        except Exception as error:
            return type(error).__name__
    return "warns" if any(issubclass(w.category, DeprecationWarning) for w in caught) else "ok"


if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parents[2]))
    import jax  # noqa: F401

    print(json.dumps([outcome(program) for program in json.load(sys.stdin)]))
