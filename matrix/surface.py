"""Record what every release exposes, into the data file that `jaxcompat check` reads."""

from __future__ import annotations

import gzip
import hashlib
import itertools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxcompat_cli.environments import recipes
from jaxcompat_history.releases import COMMON_PYTHON, Release
from matrix.releases import RELEASES

if TYPE_CHECKING:
    import nox

PROBE = Path(__file__).with_name("surface_probe.py")
DATA = Path(__file__).parents[1] / "jaxcompat_cli" / "recorded" / "surface.json.gz"
SIZE_LIMIT = 1_500_000

# JAX does not declare these, and `jax.export` and Pallas cannot be imported without them.
UNDECLARED = ("absl-py", "flatbuffers", "scipy")

Recording = dict[str, dict[str, str]]


def run(session: nox.Session) -> None:
    """Inspect each release that has no recording in nox's cache, then write the data file."""
    recordings = [_recording(session, release) for release in RELEASES.values()]
    text = pack(list(RELEASES.values()), recordings)
    # Builds of zlib compress differently, so equal content keeps the bytes that it has.
    if DATA.exists() and gzip.decompress(DATA.read_bytes()) == text:
        session.log(f"{DATA.name} is up to date")
        return
    packed = gzip.compress(text, mtime=0)
    if len(packed) > SIZE_LIMIT:
        session.error(f"The data takes {len(packed):,} bytes, and the limit is {SIZE_LIMIT:,}.")
    DATA.write_bytes(packed)
    session.log(f"wrote {DATA.name}: {len(packed):,} bytes")


def _recording(session: nox.Session, release: Release) -> Recording:
    """Run the probe in the release's environment, unless nothing has changed since it last ran."""
    wanted = recipes.dated(release, *UNDECLARED)
    code = b"".join(file.read_bytes() for file in sorted(PROBE.parent.glob("surface_*.py")))
    key = hashlib.sha256(code + repr((wanted, COMMON_PYTHON)).encode()).hexdigest()
    cached = session.cache_dir.resolve() / f"surface-{release.jax}-{key[:12]}.json"
    if not cached.exists():
        env = Path(session.create_tmp()).resolve() / "env"
        partial = cached.with_suffix(".partial")
        session.run("uv", "venv", "-q", "--clear", "-p", COMMON_PYTHON, env, external=True)
        session.run("uv", "pip", "install", "-q", "-p", env, *wanted, external=True)
        session.run(env / "bin" / "python", "-I", "-B", PROBE, partial, external=True)
        partial.replace(cached)
    recording: Recording = json.loads(cached.read_text(encoding="utf-8"))
    if (found := json.loads(recording["versions"]["jax.__version__"])) != release.jax:
        session.error(f"Asked for JAX {release.jax} and inspected {found}.")
    return recording


def pack(releases: Sequence[Release], recordings: Sequence[Recording]) -> bytes:
    """Store each fact once for every run of releases that agree on it."""
    data: dict[str, Any] = {"releases": [[r.jax, COMMON_PYTHON, r.resolve_date] for r in releases]}
    for table in recordings[0]:
        columns = [recording[table] for recording in recordings]
        data[table] = {key: _runs([c.get(key) for c in columns]) for key in set().union(*columns)}
    return json.dumps(data, sort_keys=True, separators=(",", ":")).encode()


def _runs(values: Sequence[str | None]) -> str:
    """`[None, "a", "a", "b"]` becomes `"1|2|a"` and `"3|3|b"`, a line each."""
    runs = []
    for value, group in itertools.groupby(range(len(values)), key=values.__getitem__):
        if value is not None:
            indices = list(group)
            runs.append(f"{indices[0]}|{indices[-1]}|{value}")
    return "\n".join(runs)
