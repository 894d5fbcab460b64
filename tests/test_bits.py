import numpy as np
import pytest
from sklearn.metrics import log_loss
from support import compiled, random_bits

from learnsynth._utils.bits import (
    BIT,
    add_ones,
    entropy,
    n_log_n,
    pack,
    pack_masked,
    transpose,
    unpack,
)


@pytest.mark.parametrize("rows", [1, 63, 64, 65, 200])
def test_row_r_is_bit_r_and_padding_is_zero(rows):
    bits = random_bits(3, rows)
    words = pack(bits)
    for line, packed in zip(bits.tolist(), words.tolist(), strict=True):
        whole = sum(word << 64 * place for place, word in enumerate(packed))
        assert whole == sum(bit << row for row, bit in enumerate(line))
    assert (unpack(words, rows) == bits).all()


@pytest.mark.parametrize("dtype", [np.uint8, np.uint64])
def test_packed_tests_match_numpy(dtype):
    random, top = np.random.default_rng(0), np.iinfo(dtype).max
    values = random.integers(0, top, (130, 5), dtype, endpoint=True)
    fields = random.integers(0, 5, 20)
    low, high = np.sort(values[random.integers(0, 130, (2, 20)), fields], axis=0)
    inside = (low <= values[:, fields]) & (values[:, fields] <= high)
    assert (
        pack_masked(values, fields, np.full(20, top, dtype), low, high) == pack(inside.T).T
    ).all()
    places = random.integers(0, np.iinfo(dtype).bits, 20)
    bits = values[:, fields] >> places.astype(dtype) & 1
    masks = np.uint64(1) << places.astype(np.uint64)
    assert (pack_masked(values, fields, masks, masks, masks) == pack(bits.T).T).all()


def test_ones_are_counted_under_the_mask():
    words = np.random.default_rng(0).integers(0, 2**64, 37, np.uint64)
    counts = np.arange(37)
    compiled(add_ones)(words, words[0], counts)
    assert (counts == np.arange(37) + np.bitwise_count(words & words[0])).all()


def test_entropy_is_the_log_loss_of_the_base_rate():
    expected = log_loss([0] * 30 + [1] * 70, [0.7] * 100, normalize=False) / np.log(2)
    assert entropy(n_log_n(100), 30, 70) / BIT == pytest.approx(expected)
    assert entropy(n_log_n(100), 0, 70) == 0


@pytest.mark.parametrize(("lines", "words"), [(1, 1), (64, 16), (150, 19)])
def test_transposing_chosen_lines(lines, words):
    random = np.random.default_rng(lines)
    source = random.integers(0, 2**64, (200, words), np.uint64)
    chosen = random.integers(0, 200, lines)
    result = np.ones((64 * words, -(-lines // 64)), np.uint64)
    transpose(source, chosen, result)
    assert (result == pack(unpack(source, 64 * words)[chosen].T)).all()
