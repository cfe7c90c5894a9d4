"""Clean one file with no lake."""

import tempfile
from contextlib import closing
from pathlib import Path

import pyarrow as pa

from careplus.cleaning.judge import Judge
from careplus.cleaning.repeats import with_repeats
from careplus.cleaning.settle import settle
from careplus.cleaning.tally import Tally
from careplus.cleaning.threads import judge_in_threads
from careplus.cleaning.tolerance import Tolerance
from careplus.clock import utc_now
from careplus.lake import Stored, layout
from careplus.pipeline.outputs import Outputs
from careplus.pipeline.raw import RawFile
from careplus.pipeline.units import units_of
from careplus.readers import Origin, read_chunks
from careplus.readers.stream import check_size


class _OneFile(Outputs):
    def add_rows(self, rows: pa.RecordBatch) -> None:
        super().add_rows(units_of(self.dataset).completed(self.raw, rows))


def rejects_path(target: Path) -> Path:
    return target.with_suffix(".rejects.parquet")


def clean_file(judge: Judge, source: Path, target: Path, block_bytes: int | None = None) -> Tally:
    """Writes the rows to `target` and the findings beside it. If the file fails, neither is touched."""
    dataset, now, size = judge.dataset, utc_now(), source.stat().st_size
    check_size(dataset, size)
    raw = RawFile(source.name, (Stored(source.name, size, "", now),))
    origin = Origin(raw.day, layout.is_extract(dataset, raw.name))
    target.parent.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix=".careplus-", dir=target.parent) as folder,
        closing(_OneFile(Path(folder), dataset, raw, now, dataset.stored_columns)) as outputs,
    ):
        chunks = read_chunks(dataset, [source.open("rb")], block_bytes, origin)
        tally = settle(dataset, with_repeats(dataset, judge_in_threads(judge, chunks)), outputs, Tolerance(dataset))
        outputs.rows.close()
        outputs.rejects.close()
        outputs.rejects.path.replace(rejects_path(target))
        outputs.rows.path.replace(target)
    return tally
