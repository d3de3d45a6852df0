import numpy as np
import pyarrow as pa
import pytest

from fedenc.common.protocol.tokens import column_key, padded, tokens_of


def test_a_token_is_the_start_of_the_names_cmac():
    # RFC 4493, example 1: the empty message.
    token = tokens_of(pa.array([""]), bytes.fromhex("2b7e151628aed2a6abf7158809cf4f3c"))
    assert token.astype("<u8").tobytes().hex() == "bb1d6929e9593728"


def test_tokens_differ_by_name_column_and_key():
    keys = [column_key(b"a" * 32, "city"), column_key(b"a" * 32, "state"), column_key(b"b" * 32, "city")]
    assert len(set(np.concatenate([tokens_of(pa.array(["york", "北京"]), key) for key in keys]))) == 6


@pytest.mark.parametrize(("held", "sent"), [(0, 64), (3, 64), (64, 64), (65, 128), (1000, 1024)])
def test_a_vocabulary_is_sorted_and_padded_to_a_power_of_two(held, sent):
    tokens = tokens_of(pa.array([str(i) for i in range(held)], pa.string()), bytes(32))
    vocabulary = padded(tokens)
    assert vocabulary.tolist() == sorted(set(vocabulary.tolist()))
    assert len(vocabulary) == sent
    assert set(tokens) <= set(vocabulary)
