"""The tests' oracles, which are also the baselines of speed."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from oracles import baseline, plain

__all__ = ["baseline", "plain"]
