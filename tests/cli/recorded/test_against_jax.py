"""What the scanner says of the installed release is what happens when the code runs on it."""

import ml_dtypes
import pytest

import jaxcompat
from jaxcompat_cli.recorded import surface
from jaxcompat_history.features import FIELDS
from jaxcompat_history.releases import COMMON_PYTHON
from matrix.releases import RELEASES

MODULES = ["jax", "jax.core", "jax.extend.core", "jax.lax", "jax.numpy", "jax.random"]
MODULES += ["jax.sharding", "jax.tree_util", "jax.interpreters.batching", "jax._src.core"]

# In 0.6 the signature refuses this, and a wrapper still lets it through with a warning.
BY_SIGNATURE = "import jax; jax.jit(fun=abs)"

PROGRAMS = [
    "import jax.numpy as jnp; jnp.clip(1, min=0)",
    "import jax.numpy as jnp; jnp.clip(1, a_min=0)",
    "import jax.numpy as jnp; jnp.reshape(jnp.ones(1), shape=(1,))",
    BY_SIGNATURE,
    "import jax; jax.jit(abs, compiler_options=None)",
    "import jax; jax.make_jaxpr(abs, abstracted_axes=None)",
    "import jax; jax.core.ShapedArray((), 'float32', named_shape=None)",
    "import jax; jax.pure_callback(abs, jax.numpy.ones(()), 1.0, vmap_method='sequential')",
    "import jax; jax.config.update('jax_spmd_mode', 'allow_jit')",
    "import jax; jax.numpy.ones(1).device()",
    "import jax; jax.numpy.ones(1).device_buffer",
    "import jax; jax.numpy.sort(jax.numpy.ones(1), kind='stable')",
    "import jax; jax.numpy.argsort(jax.numpy.ones(1), 0, None)",
    "from jax.interpreters import ad; ad.Zero.from_primal_value",
    "import jax.experimental.maps",
    "from jax.util import safe_map",
    "from jax.lib import xla_bridge; xla_bridge.get_backend",
    "from jaxlib.xla_extension import XlaRuntimeError",
    "import jax; jax.tree_map if jax.__version_info__ < (0, 7) else 0",
    "import jax; jax.typeof if jax.__version__ >= '0.5' else 0",
    "import jax; jax.typeof if hasattr(jax, 'make_mesh') else 0",
    "try:\n from jax import shard_map\nexcept ImportError:\n from jax import make_mesh",
    "try:\n from jax import typeof\nexcept ModuleNotFoundError:\n pass",
    "import jax\ntry:\n jax.typeof\nexcept ImportError:\n pass",
    "import jax; getattr(jax, 'typeof', jax.core.get_aval)",
]

# Each fails on some release as written. Fixed for all releases, each must run on this one.
TO_FIX = [
    "import jax\nassert jax.tree_map(abs, [-1]) == [1]",
    "import jax\nassert isinstance(jax.make_jaxpr(abs)(1), jax.core.ClosedJaxpr)",
    "from jax.core import Primitive, Tracer\nassert Primitive('p').name == 'p' and Tracer",
    "from jax import util\nassert util.safe_zip([1], [2]) == [(1, 2)]",
    "import jax\nassert jax.typeof(1.0).shape == () and not jax.core.no_effects",
    "import jax.numpy as np\nassert np.clip(5, a_max=3, a_min=1) == np.clip(a=3, max=4) == 3",
    "import jax\nassert jax.numpy.product(jax.numpy.array([2, 3])) == 6",
    "from jax.config import config\nassert not config.jax_enable_x64",
    "import jax\nassert jax.P('x') == jax.sharding.PartitionSpec('x')",
    "import jax\nwith jax.experimental.enable_x64():\n assert jax.numpy.ones(1).dtype == 'float64'",
]


def changing_names():
    """Every name of these modules that is not the same in all releases."""
    for path in surface.paths("names"):
        module, _, word = path.rpartition(".")
        name = surface.lookup(path) if module in MODULES and word[0] != "_" else None
        if module == "jax.numpy" and hasattr(ml_dtypes, word):
            continue  # JAX has such a dtype only if the installed ml_dtypes does.
        if name and name.missing | name.deprecated and not name.is_module:
            yield f"from {module} import {word}"


def test_verdicts_are_what_happens(installed, run_for_real, write, report, cli):
    imports = sorted(changing_names())
    assert len(imports) > 500
    write("\n".join(imports), "imports.py")
    said = ["ok"] * len(imports)
    for finding in report("imports.py", "--jax", installed)["findings"]:
        said[finding["line"] - 1] = "warns" if finding["problem"] == "deprecated" else "ImportError"

    fails = []
    for program in PROGRAMS:
        findings = report(str(write(program)), "--jax", installed)["findings"]
        fails.append(any(finding["problem"] != "deprecated" for finding in findings))

    fixed = []
    for spec in ">=0.4.25", installed:
        for program in TO_FIX:
            path = write(program)
            assert cli("check", "m.py").status == 1
            assert cli("check", "--fix", "m.py", "--jax", spec).status == 0, program
            fixed.append(path.read_text())

    happened = iter(run_for_real([*imports, *PROGRAMS, *fixed]))
    assert dict(zip(imports, said, strict=True)) == dict(zip(imports, happened, strict=False))
    assert dict(zip(PROGRAMS, fails, strict=True)) == {
        program: next(happened) not in (["ok"] if program == BY_SIGNATURE else ["ok", "warns"])
        for program in PROGRAMS
    }
    assert list(zip(fixed, happened, strict=True)) == [(program, "ok") for program in fixed]


@pytest.fixture
def index(installed):
    return [release.jax for release in surface.RELEASES].index(installed)


def test_declared_features_are_what_the_probes_find(index):
    for field, (span, there, elsewhere) in FIELDS.items():
        declared = there if surface.admitted(span.specifier) >> index & 1 else elsewhere
        assert getattr(jaxcompat.features, field) == declared, field


def test_data_covers_the_matrix():
    """If this fails, run `nox -s surface`."""
    assert list(surface.RELEASES) == [
        (r.jax, COMMON_PYTHON, r.resolve_date) for r in RELEASES.values()
    ]
