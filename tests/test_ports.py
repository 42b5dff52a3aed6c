"""The tools that edit and measure the ports. `nox -s downstream` runs the ports themselves."""

import pytest

from matrix.ports.counting import count
from matrix.ports.editing import edit

SOURCE = "a = 1\n\n\n@cache\ndef f():\n    return a\n\n\nb = a + a\n"


def test_edits_address_the_lines_as_published():
    edits = "@@ after 0\nimport c\n@@ 1-3\n@@ f\nf = c.f\n@@ 9 a => c.a\n"
    assert edit(SOURCE, edits) == "import c\nf = c.f\n\n\nb = c.a + c.a\n"


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ("@@ 10\n", "no lines 10"),
        ("@@ g\n", "nothing is named g"),
        ("@@ 1 b => c\n", "do not hold b"),
        ("@@ f\n@@ 6\n", "overlap"),
    ],
)
def test_an_edit_that_does_not_fit_is_refused(edits, message):
    with pytest.raises(ValueError, match=message):
        edit(SOURCE, edits)


def test_gates_and_private_imports_are_counted_across_files(tmp_path):
    files = {
        "shims.py": """import jax
from jax import lax, sharding
NEW = jax.__version_info__ >= (0, 5)
try:
    from jax._src.core import typeof
except ImportError:
    typeof = None
""",
        "user.py": """from jax import lax
from .shims import NEW
x = 1 if NEW else 2
y = 1 if hasattr(lax, "tile_p") else 2
z = lambda sharding: getattr(sharding, "spec", None)
""",
        "user_test.py": "import jax._src.core\n",
    }
    (package := tmp_path / "lib").mkdir()
    for name, text in files.items():
        (package / name).write_text(text, encoding="utf-8")
    gates = ["lib/shims.py:4", "lib/user.py:3", "lib/user.py:4"]
    assert count(package) == (gates, ["lib/shims.py:5"])
