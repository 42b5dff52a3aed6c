"""Write down which of jaxcompat's names work on the installed JAX: `python -I THIS OUT.json`.

`jaxcompat check --fix` must not trade a missing name for one that raises on use.
"""

from __future__ import annotations

import json
import pkgutil
import sys
from pathlib import Path


def record() -> dict[str, dict[str, str]]:
    import jaxcompat
    from jaxcompat._adapters.probe import is_available
    from jaxcompat._adapters.spellings import SPELLINGS

    names = {row.ours for row in SPELLINGS}
    constants = {f"features.{key}": value for key, value in jaxcompat.features._asdict().items()}
    constants["jax_version"] = str(jaxcompat.jax_version)
    return {
        "ours": {name: "" for name in names if is_available(pkgutil.resolve_name(name))},
        "versions": {f"jaxcompat.{key}": json.dumps(value) for key, value in constants.items()},
    }


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1]))
    Path(sys.argv[1]).write_text(json.dumps(record(), sort_keys=True), encoding="utf-8")
