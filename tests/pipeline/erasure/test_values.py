import hashlib

import numpy as np
import pyarrow as pa
import pytest

from careplus.declarations.config import parse_config
from careplus.pipeline.erasure.erased import Erased
from careplus.pipeline.erasure.matching import is_among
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


@pytest.mark.parametrize("ordered", [[0], [3], [2, 5, 6], [1, 2**64 - 1]])
def test_is_among_agrees_with_numpy(ordered):
    digests, ordered = np.array([2**64 - 1, 2**64 - 2, *range(8)], np.uint64), np.array(ordered, np.uint64)
    assert is_among(digests, ordered).tolist() == np.isin(digests, ordered).tolist()
