import numpy as np
import pytest

from careplus.readers.arrays import find


@pytest.mark.parametrize("ordered", [[], [0], [3], [2, 5, 6], [1, 2**64 - 1]])
def test_find_agrees_with_numpy(ordered):
    keys, ordered = np.array([2**64 - 1, 2**64 - 2, *range(8)], np.uint64), np.array(ordered, np.uint64)
    places, is_there = find(ordered, keys)
    assert places.tolist() == ordered.searchsorted(keys).tolist()
    assert is_there.tolist() == np.isin(keys, ordered).tolist()
