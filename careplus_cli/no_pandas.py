"""Keep pandas from loading where nothing uses it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class _Refuse:
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


@contextmanager
def no_pandas() -> Iterator[None]:
    """pyarrow and DuckDB import pandas, if it is installed, only to check argument types. That takes 0.3 s."""
    finder = _Refuse()
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
