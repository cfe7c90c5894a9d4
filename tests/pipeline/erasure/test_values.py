import hashlib

import pyarrow as pa
import pytest

from careplus.declarations.config import parse_config
from careplus.pipeline.erasure.erased import Erased
from careplus.pipeline.erasure.values import NO_DIGEST, Batch, Values

DATASET = parse_config('[datasets.d]\nkey = ["who"]\ncolumns = { who = "string" }').dataset("d")
SALT = "0123456789abcdef"


def as_lists_hold_it(text):
    if not text:
        return NO_DIGEST
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8, salt=SALT.encode()).digest())


@pytest.mark.parametrize("texts", [["a", None, "é", "a", ""], ["Ann@example.com", "b"], [None], []])
def test_digests_are_those_of_lists_that_were_written_earlier(texts):
    values = Values(DATASET, Erased(SALT), Batch({"who": pa.array(texts, pa.string())}, len(texts)))
    assert values.key_digests.tolist() == [as_lists_hold_it(text) for text in texts]
    assert values.digests("who").tolist() == [as_lists_hold_it(text and text.lower()) for text in texts]
