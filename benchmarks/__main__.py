"""Run every case in benchmarks/cases, or those named. A case is a module with `run(scratch: Path)`."""

import pkgutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks import cases

for name in sys.argv[1:] or [module.name for module in pkgutil.iter_modules(cases.__path__)]:
    with tempfile.TemporaryDirectory(prefix="careplus-bench-") as scratch:
        import_module(f"benchmarks.cases.{name}").run(Path(scratch))
