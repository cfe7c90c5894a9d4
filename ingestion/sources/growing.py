"""Today's log file, which its program is still writing."""

import os
import shutil
import tempfile
from pathlib import Path

from ingestion.survey import Request


def without_half_line(request: Request, path: Path) -> Path:
    """The file itself, or a copy that ends at its last line break.

    Where an entry is one line, half of one may still fit the template, and would load with its last value cut short.
    """
    template = request.dataset.template
    if not template or "\n" in template.strip():
        return path
    from careplus.readers.records import MAX_RECORD_BYTES  # It loads Arrow, which a nightly upload does without.

    with path.open("rb") as file, tempfile.NamedTemporaryFile(dir=request.scratch, delete=False) as copy:
        shutil.copyfileobj(file, copy)
        tail_start = copy.seek(max(0, copy.tell() - MAX_RECORD_BYTES), os.SEEK_SET)
        tail = copy.read()
        is_plain_text = b"\0" not in tail  # Neither compressed nor UTF-16.
        if is_plain_text:
            copy.truncate(tail_start + tail.rfind(b"\n") + 1)
    return Path(copy.name)
