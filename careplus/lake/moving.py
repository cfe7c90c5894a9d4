"""Moving an object within a lake, without its bytes passing through this process."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, cast

from careplus.exceptions import ConflictError
from careplus.lake.base import Lake, Stored

if TYPE_CHECKING:
    from careplus.lake.s3 import S3Lake

# One request copies up to 5 GB, but parts are copied side by side.
PART_BYTES = 256 * 2**20


def move(lake: Lake, source: Stored, key: str) -> None:
    """`key` must be one that only this version of `source` is ever moved to. ConflictError if that version is gone."""
    if lake.is_local:
        _rename(Path(lake.url(source.key)), Path(lake.url(key)))
    else:
        _copy_and_delete(cast("S3Lake", lake), source, key)


def _rename(source: Path, target: Path) -> None:
    """A program that is still writing the file goes on writing to it in its new place, so nothing is cut off."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        source.rename(target)
    except FileNotFoundError as error:
        with suppress(OSError):
            target.parent.rmdir()
        raise ConflictError(f"{source} is gone.") from error
    # Only its owner may set a file's time, and that may be the partner's account.
    with suppress(PermissionError):
        os.utime(target, ns=(time.time_ns(),) * 2)


def _copy_and_delete(lake: "S3Lake", source: Stored, key: str) -> None:
    from s3transfer.manager import TransferConfig, TransferManager

    if lake.stat(key) is None:
        config = TransferConfig(multipart_threshold=PART_BYTES, multipart_chunksize=PART_BYTES)
        conditions = {"CopySourceIfMatch": source.etag, "TaggingDirective": "REPLACE"}
        with lake._explained("copy", source.key), TransferManager(lake.client, config) as transfers:
            transfers.copy(lake._at(source.key), lake.bucket, lake.prefix + key, conditions).result()
    # The condition spares a new object of the same name.
    with suppress(ConflictError), lake._explained("delete", source.key):
        lake.client.delete_object(**lake._at(source.key), IfMatch=source.etag)
