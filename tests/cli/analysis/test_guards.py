"""A guard rules out exactly the releases that it should."""

import pytest

from jaxcompat_cli.recorded.surface import RELEASES

LAST = RELEASES[-1].jax
HEAD = """
import contextlib, importlib.metadata, importlib.util, inspect, re, sys, typing
import jax, jaxcompat, jaxlib, packaging.version, pytest
from packaging import version
from packaging.specifiers import SpecifierSet
"""

# Each holds from 0.6.0, the release in which jax.tree_map went.
FROM_0_6 = [
    "jax.__version_info__ >= (0, 6)",
    "jax.version.__version_info__[:2] > (0, 5)",
    "jax.__version_info__[1] >= 6",
    "(0, 6, 0) <= jax.__version_info__ < (9,)",
    "not jax.__version_info__ < (0, 6, 0)",
    "jax.__version_info__[:2] not in [(0, 4), (0, 5)]",
    "jax.__version_info__[0] * 100 + jax.__version_info__[1] >= 6",
    "version.parse(jax.__version__) >= version.parse('0.6.0')",
    "packaging.version.Version(jaxlib.__version__).minor >= 6",
    "version.Version(importlib.metadata.version('jax')).release >= (0, 6)",
    "jax.__version__ in SpecifierSet('>=0.6')",
    "tuple(map(int, jax.__version__.split('.')[:2])) >= (0, 6)",
    "[int(p) for p in jax.__version__.split('.') if p.isdigit()] >= [0, 6]",
    "tuple(int(p) for p in re.findall(r'\\d+', jax.__version__)) >= (0, 6)",
    "not jax.__version__.startswith(('0.4.', '0.5.'))",
    "jaxcompat.jax_version >= version.Version('0.6')",
    "jaxcompat.jax_version.release >= (0, 6)",
    "not hasattr(jax, 'tree_map')",
    "getattr(jax, 'tree_map', None) is None",
    "not getattr(jax, 'tree_map', False)",
    "not callable(getattr(jax, 'tree_map', None))",
    "'accuracy' in inspect.signature(jax.lax.sin).parameters",
]


@pytest.mark.parametrize("test", FROM_0_6)
def test_condition(broken, test):
    code = HEAD + f"if {test}:\n jax.in_body\nelse:\n jax.in_else"
    assert broken(code) == {"jax.in_body": ("0.6.0", LAST), "jax.in_else": ("0.4.25", "0.5.3")}


NEW = "jax.__version_info__ >= (0, 6)"


@pytest.mark.parametrize(
    "code",
    [
        f"jax.probe if {NEW} else 0",
        f"{NEW} and jax.probe",
        f"not {NEW} or jax.probe",
        f"if unknown and {NEW}: jax.probe",
        f"if {NEW} and unknown: jax.probe",
        f"if unknown or not {NEW}: pass\nelse: jax.probe",
        f"[jax.probe for x in y if {NEW}]",
        f"while {NEW}: jax.probe",
        f"assert {NEW}\njax.probe",
        f"if not {NEW}: raise ImportError\ndef f(): jax.probe",
        f"if not {NEW}: sys.exit(1)\njax.probe",
        f"def f():\n if not {NEW}: return\n jax.probe",
        f"for x in y:\n if not {NEW}: continue\n jax.probe",
        f"if {NEW}:\n class A:\n  def f(self): jax.probe",
        f"if jax.__version_info__ < (0, 5): pass\nelif not {NEW}: pass\nelse: jax.probe",
        f"def f():\n if IS_NEW: jax.probe\nIS_NEW = {NEW}",
        f"ok = False\nif {NEW}: ok = True\nif ok: jax.probe",
        f"ok = unknown and {NEW}\nif ok: jax.probe",
        "major, minor, *_ = jax.__version_info__\nif (major, minor) >= (0, 6): jax.probe",
        "LEAST = (0, 6)\nif jax.__version_info__ >= LEAST: jax.probe",
        "def least(*v): return jax.__version_info__ >= v\nif least(0, 6): jax.probe",
        f"def new():\n if {NEW}:\n  return True\n return False\nif new(): jax.probe",
        "def parse(v): return tuple(int(part) for part in v.split('.'))\n"
        "if parse(jax.__version__) >= parse('0.6'): jax.probe",
        "try: jax.tree_map\nexcept AttributeError: jax.probe",
        "try: from jax import tree_map\nexcept (OSError, ImportError): jax.probe",
        "try: from jax import tree_map\nexcept: jax.probe",
        "try: jax.tree_map; new = False\nexcept Exception: new = True\nif new: jax.probe",
        "try: from jax import tree_map\nexcept ImportError: tree_map = None\n"
        "if tree_map is None: jax.probe",
        "try: jax.lax.sin(x, accuracy=None)\nexcept TypeError: pass\nelse: jax.probe",
        "new = True\nwith contextlib.suppress(AttributeError):\n jax.tree_map; new = False\n"
        "if new: jax.probe",
        "f = getattr(jax, 'tree_map', None) or jax.probe",
        f"@pytest.mark.skipif(not {NEW}, reason='')\ndef test(): jax.probe",
        f"def test():\n if not {NEW}: pytest.skip()\n jax.probe",
    ],
)
def test_flow(broken, code):
    assert broken(HEAD + code) == {"jax.probe": ("0.6.0", LAST)}


@pytest.mark.parametrize(
    "code",
    [
        "DEBUG = False\ndef f():\n if DEBUG: jax.probe",
        "seen = False\nfor x in y:\n if seen: jax.probe\n seen = True",
        "def debug(): return False\nif debug(): jax.probe",
        "if sys.version_info < (3, 0): jax.probe",
        "if mystery(jax.__version__): jax.probe",
        f"if unknown or {NEW}: jax.probe",
        f"if {NEW}: pass\njax.probe",
        f"def f():\n if {NEW}:\n  if unknown: return\n jax.probe",
        "if hasattr(model, 'probe'): jax.probe",
        "if hasattr(jax, 'jit'): jax.probe",
        "try: jax.probe\nexcept ImportError: pass",
        "try: from jax import probe\nexcept AttributeError: pass",
        "try: from jax import probe\nexcept ImportError: raise RuntimeError('too old')",
        "try: jax.probe\nfinally: pass",
        "try:\n def f(): jax.probe\nexcept Exception: pass",
        "try: import scipy\nexcept ImportError: jax.probe",
        "try: jax.jit(f)(x)\nexcept Exception: jax.probe",
        "try: jax.tree_map\nexcept AttributeError: pass\njax.probe",
        "try: f()\nexcept E: raise\nfinally: jax.probe",
        "getattr(jax, 'jit', jax.probe)",
        "if typing.TYPE_CHECKING: pass\nelse: jax.probe",
        "with pytest.raises(E): raise E\njax.probe",
        "while True:\n if x: break\njax.probe",
    ],
)
def test_what_is_no_guard(broken, code):
    assert broken(HEAD + code) == {"jax.probe": ("0.4.25", LAST)}


@pytest.mark.parametrize(
    "code",
    [
        "if jax.__version_info__ < (0, 4, 38):\n from jax.core import ClosedJaxpr\n"
        "else:\n from jax.extend.core import ClosedJaxpr",
        "if jax.__version_info__ < (0, 4, 38):\n from jax import core\n"
        "else:\n from jax.extend import core\ncore.Primitive",
        "try: from jax.extend.core import Var\nexcept ImportError: from jax.core import Var",
        "try: from jax.core import Var\nexcept ImportError: from jax.extend.core import Var",
        "try: from jax.core import Tracer\nexcept ImportError: from jax.ancient import Tracer",
        "try: import jax.experimental.maps\nexcept ModuleNotFoundError: pass",
        "jax.tree_map if hasattr(jax, 'tree_map') else jax.tree.map",
        "if 'typeof' in dir(jax): jax.typeof",
        "if importlib.util.find_spec('jax.ffi'): import jax.ffi",
        "if jaxcompat.features.compiler_options: jax.jit(f, compiler_options={})",
        "if not hasattr(jax, 'typeof'): jax.typeof = f\njax.typeof(1)",
        "if typing.TYPE_CHECKING: from jax.core import Var",
        "from typing import TYPE_CHECKING as T\nif T: from jax.core import Var",
        "def f(x: 'jax.core.Var'):\n y: jax.core.Var = x",
        "ffi = pytest.importorskip('jax.ffi')\nffi.ffi_call",
    ],
)
def test_correct_compatibility_code(write, report, code):
    assert report(str(write(HEAD + code)))["findings"] == []


def test_postponed_annotations(broken):
    code = "import jax\ndef f(x: jax.a = jax.default) -> jax.b: pass\ny: jax.c = 1"
    assert set(broken(code)) == {"jax.a", "jax.b", "jax.c", "jax.default"}
    assert set(broken("from __future__ import annotations\n" + code)) == {"jax.default"}


def test_versions_compared_as_text_are_judged_as_text(broken):
    code = "import jax\nif jax.__version__ < '0.6': jax.tree_map"
    assert broken(code) == {"jax.tree_map": ("0.10.0", LAST)}


@pytest.mark.parametrize(
    "code",
    [
        "from ._compat import NEW\nif NEW: jax.probe",
        "from . import NEW\nif NEW: jax.probe",
        "from . import _compat\nif _compat.VERSION.minor >= 6: jax.probe",
        "from pkg._src.flags import NEW\nif NEW: jax.probe",
        "import pkg._compat\nif pkg._compat.at_least('0.6'): jax.probe",
    ],
)
def test_guard_from_another_module(write, report, code):
    compat = """
        import jax
        from packaging.version import Version
        from . import NEW as CYCLE
        if CYCLE: pass
        VERSION = Version(jax.__version__)
        def at_least(v): return VERSION >= Version(v)
        NEW = at_least("0.6")
    """
    write(compat, "pkg/_compat.py")
    write("from pkg._compat import NEW", "pkg/__init__.py")
    write("from pkg._compat import NEW", "pkg/_src/flags.py")
    (finding,) = report(str(write(f"import jax\n{code}", "pkg/m.py")))["findings"]
    assert finding["releases"][0] == "0.6.0"
