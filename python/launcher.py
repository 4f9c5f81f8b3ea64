#!/usr/bin/env python3
"""The wheel's `ortolan` command. It becomes the program inside the package, which it finds without importing NumPy."""

import os
import signal
import sys
from importlib.util import find_spec
from pathlib import Path

package = find_spec("ortolan")
if package is None or package.origin is None:
    sys.exit("ortolan: the package is not installed for this Python")
# Python ignores these, and the program would inherit that.
for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(ignored, signal.SIG_DFL)
os.execv(Path(package.origin).parent / "bin/ortolan", sys.argv)
