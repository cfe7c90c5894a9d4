"""Personal values, masked or hashed."""

import hmac

import pyarrow as pa
import pyarrow.compute as pc

from careplus.exceptions import SettingError

MIN_KEY_BYTES = 16
# Kinds of personal value that can be told by their form.
SHAPES = {
    "e-mail addresses": r"[\w.+-]+@[\w-]+\.[\w.-]+",
    "phone or card numbers": r"\+\d(?:[ ()-]{0,2}\d){7,14}|\(?\d{3}\)?[ -]\d{3}-\d{4}|\d{4}(?:[ -]?\d{4}){3}",
    "IP addresses": r"\d{1,3}(?:\.\d{1,3}){3}",
}
_SHOWN, _SHORTEST_TO_SHOW = 4, 12


def masked(values: pa.Array) -> pa.Array:
    """Four stars, then the last four characters if the value is long enough that they give little away."""
    text = values.cast(pa.string())
    ending = pc.if_else(pc.less(pc.utf8_length(text), _SHORTEST_TO_SHOW), "", pc.utf8_slice_codeunits(text, -_SHOWN))
    return pc.binary_join_element_wise("****", ending, "")


def hashed(values: pa.Array, key: bytes | None) -> pa.Array:
    """HMAC-SHA-256 in hexadecimal: equal values still join, and none can be guessed without the key."""
    if not key or len(key) < MIN_KEY_BYTES:
        raise SettingError(
            f'A column is declared personal = "hash". Set CAREPLUS_HASH_KEY to a secret of {MIN_KEY_BYTES} characters '
            "or more, such as the output of: openssl rand -hex 32"
        )
    encoded = values.cast(pa.string()).view(pa.binary()).dictionary_encode()
    keyed, digests = hmac.new(key, digestmod="sha256"), []
    for value in encoded.dictionary.to_pylist():
        each = keyed.copy()  # Twice as quick as to start from the key again.
        each.update(value)
        digests.append(each.hexdigest())
    return pa.array(digests, pa.string()).take(encoded.indices)


def key_id(key: bytes | None) -> str:
    """Tells one key from another, and no more of it than any hashed value does."""
    return str(hashed(pa.array([""]), key)[0].as_py()[:12])
