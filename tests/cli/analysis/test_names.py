"""Following names through imports, aliases and scopes."""

import pytest

from jaxcompat_cli.recorded.surface import RELEASES

LAST = RELEASES[-1].jax
TREE_MAP = {"jax.tree_map": ("0.6.0", LAST)}


@pytest.mark.parametrize(
    "code",
    [
        "import jax; jax.tree_map(f, x)",
        "import jax as j; j.tree_map",
        "import jax.numpy; jax.tree_map",
        "from jax import tree_map as tm; tm(f, x); tm.__doc__",
        "import jax; j = jax; j.tree_map",
        "import jax; a, j = 1, jax; j.tree_map",
        "import jax; (j := jax); j.tree_map",
        "import jax; jax.tree_map.__name__.upper()",
        "import jax; getattr(jax, 'tree_map')",
        "import importlib; j = importlib.import_module('jax'); j.tree_map",
        "from jax import *; tree_map",
        "import jax; f'{jax.tree_map}'",
        "import jax; [jax.tree_map for x in y]",
        "import jax; [1 for jax in jax.tree_map]",
        "import jax; [jax for jax in y]; jax.tree_map",
        "import jax; lambda x=jax.tree_map: 0",
        "import jax; lambda: jax.tree_map",
        "def f(): jax.tree_map\nimport jax",
        "import jax\nasync def f(): await jax.tree_map()",
        "import jax\n@jax.tree_map\ndef f(jax): pass",
        "import jax\ndef f(x: jax.tree_map): pass",
        "import jax\nclass A(jax.tree_map): pass",
        "import jax\nclass A:\n x: jax.tree_map",
        "import jax\nclass A:\n jax = 1\n def f(self): jax.tree_map",
        "import jax\ndef f(jax): pass\njax.tree_map",
        "def f():\n import jax\n def g(): jax.tree_map\n return g",
        "def f(c):\n if c:\n  import jax\n  return lambda: jax.tree_map",
        "j = None\ndef f():\n global j\n import jax as j\ndef g(): j.tree_map",
        "if c:\n import jax as xp\nelse:\n import numpy as xp\nxp.tree_map",
        "import jax\nif c:\n jax = 1\nelse:\n jax.tree_map",
        "try:\n import jax\nexcept ImportError:\n jax = None\njax.tree_map",
        "import jax\nmatch x:\n case 1: jax.tree_map",
        "import jax; jax.tree_map; s = '# jaxcompat: ignore'",
    ],
)
def test_use_is_found(broken, code):
    assert broken(code) == TREE_MAP


@pytest.mark.parametrize(
    "code",
    [
        "jax.tree_map",
        "import numpy as jax; jax.tree_map",
        "from . import jax; jax.tree_map",
        "from .jax import tree_map",
        "import jaxtyping; jaxtyping.tree_map",
        "import jax; self.jax.tree_map; 'jax.tree_map'  # jax.tree_map",
        "import jax; jax = 1; jax.tree_map",
        "import jax; [jax.tree_map for jax in y]",
        "import jax; lambda *jax: jax.tree_map",
        "import jax\ndef f(jax): jax.tree_map",
        "import jax\ndef f():\n def g(): jax.tree_map\n jax = 1",
        "import jax\ndef f():\n for jax in y: jax.tree_map",
        "import jax\ndef f():\n with y as jax: jax.tree_map",
        "import jax\nmatch x:\n case [*jax]: jax.tree_map",
        "import jax\ntry: f()\nexcept E as jax: jax.tree_map",
        "def f(): import jax\ndef g(): jax.tree_map",
        "import jax; jax.config.update('x', 1); jax.config.jax_anything; jax.numpy.add.reduce",
        "import jax; jax.__file__; jax.numpy.float32.dtype; jax.Array.__name__",
        "from jax.experimental.jax2tf import convert",
        "import jax; jax.tree_map  # jaxcompat: ignore",
        "import jax; jax.tree_map  # noqa: F821  # jaxcompat: ignore",
        "from jax import (  # jaxcompat: ignore\n tree_map,\n)",
        "import jax; jax.jit(  # jaxcompat: ignore\n f, no_such=1)",
    ],
)
def test_nothing_is_found(write, report, code):
    assert report(str(write(code)))["findings"] == []


@pytest.mark.parametrize(
    ("code", "name", "span"),
    [
        ("import jax; jax.core.extend_axis_env", "jax.core.extend_axis_env", ("0.4.36", LAST)),
        ("from jax.extend.core import Var", "jax.extend.core.Var", ("0.4.25", "0.4.26")),
        ("from jax._src.core import ClosedJaxpr", "jax._src.core.ClosedJaxpr", ("0.12.0", LAST)),
        ("import jax.util", "jax.util", ("0.8.0", LAST)),
        ("import jax; jax.no.such.thing", "jax.no.such.thing", ("0.4.25", LAST)),
        (
            "from jax.interpreters.ad import Zero; Zero.from_value",
            "jax.interpreters.ad.Zero.from_value",
            ("0.4.34", LAST),
        ),
    ],
)
def test_name_and_releases(broken, code, name, span):
    assert broken(code) == {name: span}


@pytest.mark.parametrize(
    "call",
    [
        "jax.make_jaxpr(f, abstracted_axes=a)",
        "make = jax.make_jaxpr; make(f, abstracted_axes=a)",
        "functools.partial(jax.make_jaxpr, abstracted_axes=a)",
    ],
)
def test_keyword(broken, call):
    assert broken(f"import functools, jax; {call}") == {"jax.make_jaxpr": ("0.8.2", LAST)}


def test_option_that_would_reach_the_callback(broken):
    call = "import jax; jax.pure_callback(f, s, x, {}=1)".format
    assert broken(call("vectorized")) == {"jax.pure_callback": ("0.6.0", LAST)}
    assert broken(call("vmap_method")) == {"jax.pure_callback": ("0.4.25", "0.4.34")}
    assert broken(call("scale")) == {}


@pytest.mark.parametrize(
    ("name", "spec", "replacement"),
    [
        ("jax.core.ClosedJaxpr", ">=0.4.27", "jax.extend.core.ClosedJaxpr"),
        ("jax.core.ClosedJaxpr", ">=0.4.25", "jaxcompat.core.ClosedJaxpr"),
        ("jax.core.extend_axis_env", ">=0.4.25", "jaxcompat.core.extend_axis_env"),
        ("jax.util.safe_zip", ">=0.4.25", "jaxcompat.util.safe_zip"),
        ("jax.linear_util", ">=0.4.25", "jax.extend.linear_util"),
        ("jax.core.new_sublevel", ">=0.4.25", None),
    ],
)
def test_replacement(write, report, name, spec, replacement):
    findings = report(str(write(f"import jax; {name}")), "--jax", spec)["findings"]
    assert {finding["replacement"] for finding in findings} == {replacement}


@pytest.mark.parametrize(
    ("code", "release", "fact"),
    [
        ("jax.config.update('jax_spmd_mode', 'x')", "0.7.0", "jax_spmd_mode is missing"),
        ("jax.config.update('jax_enable_x46', 1)", "0.7.0", "missing in 0.7.0. No replacement"),
        ("jax.jit(f, None)", "0.7.0", "Pass `in_shardings` by keyword"),
        ("jax.numpy.clip(x, a_min=0)", "0.5.0", "warns of `a_min`"),
        ("jax.numpy.sort(x, kind='stable')", "0.7.0", "does not accept `kind`"),
        ("import jax.experimental.host_callback as h; h.id_tap(f, x)", "0.4.35", "raises when"),
        ("jax.numpy.ones(3).device()", "0.7.0", "jax.Array.device raises when called"),
        ("def f(x: jax.Array): x.device_buffer", "0.7.0", "jax.Array.device_buffer is missing"),
    ],
)
def test_options_calls_and_arrays(write, cli, code, release, fact):
    write(f"import jax\n{code}")
    assert fact in cli("check", "--jax", release).out


@pytest.mark.parametrize(
    "code",
    [
        "jax.config.update('flax_own_option', 1)",
        "jax.jit(f, *rest)",
        "jax.numpy.sort(x, kind=kind)",
        "def f(x): x.device()",
        "x = jax.numpy.ones(3)\nx = Box(x)\nx.device()",
        "x = jax.numpy.ones(3)\nx.device() if callable(getattr(x, 'device', None)) else 0",
        "USE = False\nif USE: jax.tree_map",
    ],
)
def test_what_is_not_plainly_wrong(write, cli, code):
    write(f"import jax\n{code}")
    assert cli("check", "--jax", ">=0.5").status == 0


def test_a_handler_for_the_absence_of_jax_does_not_excuse_a_lost_name(broken):
    code = "try:\n import jax\n from jax.util import unzip2\nexcept ImportError:\n jax = None"
    assert list(broken(code)) == ["jax.util.unzip2"]
