"""Found through PYTHONPATH. Starts the hooks, then gives way to the `sitecustomize` that it hides.

Any Python may read this file, however old.
"""

import os
import sys

_folder = os.path.dirname(__file__)
if sys.hexversion >= 0x03080000:
    __import__("_borneout.startup")
sys.path[:] = [entry for entry in sys.path if entry != _folder]

_this = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as error:
    if getattr(error, "name", "sitecustomize") != "sitecustomize":
        raise
finally:
    sys.modules.setdefault("sitecustomize", _this)
