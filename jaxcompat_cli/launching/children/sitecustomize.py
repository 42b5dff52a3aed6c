"""Python imports this as it starts, in each child of a program under `jaxcompat run`.

It may be any Python, so this file asks little of it.
"""

import importlib
import json
import os
import sys


def _start() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [folder for folder in sys.path if folder != here]
    if json.loads(os.environ.get("JAXCOMPAT_RUN", "[0]"))[0] == sys.prefix:
        importlib.import_module("jaxcompat_cli.launching.hook").install()
    # This module took the place of any other of its name.
    ours = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except ImportError as error:
        sys.modules[__name__] = ours
        if error.name != __name__:
            raise


_start()
