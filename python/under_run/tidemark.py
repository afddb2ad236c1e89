"""What `import tidemark` finds under `tidemark run`, which adds this folder to PYTHONPATH.

That comes ahead of site-packages, so this gives way to any copy that the program would have found
by itself, and only then loads the one that came with the command.
"""

import os
import sys


def _find(here):
    from importlib import machinery, util

    path = sys.path
    sys.path = [entry for entry in path if os.path.abspath(entry) != here]
    try:
        own = util.find_spec(__name__)
    finally:
        sys.path = path
    # Any folder that happens to be called tidemark would be a namespace package.
    if own is not None and own.origin is not None:
        return own
    return machinery.PathFinder.find_spec(__name__, [os.path.dirname(here)])


def _load():
    if sys.version_info < (3, 10):
        raise ImportError("tidemark needs Python 3.10 or later")
    from importlib import util

    stand_in = sys.modules.pop(__name__)
    try:
        spec = _find(os.path.dirname(os.path.abspath(__file__)))
    finally:
        sys.modules[__name__] = stand_in
    module = sys.modules[__name__] = util.module_from_spec(spec)
    spec.loader.exec_module(module)


_load()
