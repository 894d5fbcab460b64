import math
from fractions import Fraction
from random import Random

import numpy as np
import pytest

from learnsynth import InputError
from learnsynth.data.encoding import Encoding, scaled, scales_of
from learnsynth.data.fields import Field
from learnsynth.data.inference import fit_schema
from learnsynth.data.sources import open_source


def fitted(types=None, **columns):
    rows = len(next(iter(columns.values())))
    data = open_source({**columns, "label": ["xy"[row % 2] for row in range(rows)]})
    return fit_schema(data, types=types)


def codes(schema, **columns):
    return schema.encode(open_source(columns)).T.tolist()


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, np.uint8, bool])
@pytest.mark.parametrize("rows", [700, 5000])
def test_an_array_is_encoded_at_once_as_its_columns_are_one_by_one(dtype, rows):
    generator = np.random.default_rng(0)
    fields = [
        Field(f"x{index}", "number", width, 64 * index, signed, point, offset)
        for index, (width, signed, point, offset) in enumerate(
            [(8, False, 0, 0), (5, True, 2, 0), (40, False, 30, -77), (3, True, -3, 4)]
        )
    ]
    encoding = Encoding(tuple(fields))
    shape = (rows, 4)
    array = (generator.normal(0, 30, shape) * 8).round() / generator.choice([1, 8, 7], shape)
    array = (np.abs(array) % 256 if dtype is np.uint8 else array).astype(dtype)
    by_column = encoding.encode(open_source({f"x{at}": array[:, at] for at in range(4)}))
    assert (scaled(array, scales_of(fields), encoding.dtype) == by_column).all()
    assert scaled(np.full(shape, np.nan), scales_of(fields), encoding.dtype) is None


def test_integers_stay_exact_and_the_host_saturates():
    big = 2**62
    schema, _ = fitted(a=[-5, 10], b=[big, big + 3])
    assert codes(schema, a=[-99, -5, 0, 10, 99], b=[0, big, big + 1, big + 2, big + 9]) == [
        [0, 0, 5, 15, 15],
        [0, 0, 1, 2, 3],
    ]


@pytest.mark.parametrize("scale", [1e-30, 1e-3, 1, 1e12])
def test_fractions_keep_their_order_at_any_scale_and_beside_an_outlier(scale):
    values = np.sort(np.random.default_rng(0).normal(size=300)) * scale
    values[-1] *= 1e9
    steps = np.diff(codes(fitted(a=values)[0], a=values)[0])
    assert (steps >= 0).all() and (steps > 0).mean() > 0.9


def test_an_unseen_category_and_a_gap_get_the_spare_code(caplog):
    schema, _ = fitted(a=["red", "blue", "", "red"])
    assert codes(schema, a=["blue", "red", "pink", ""]) == [[0, 1, 2, 2], [0, 0, 0, 1]]
    assert "unseen categories: 'pink'" in caplog.text


def test_a_gap_that_training_never_had_gets_the_median_and_a_warning(caplog):
    assert codes(fitted(a=[0, 3, 7])[0], a=[1, None]) == [[1, 3]]
    assert "row 2: 'a' is missing" in caplog.text


def test_spellings_of_one_category_share_a_code_and_near_twins_are_pointed_out(caplog):
    columns = {"a": ["true", "TRUE", "False"], "b": ["01", "1", "2"], "c": ["Oslo", "oslo", "Rome"]}
    schema, _ = fitted({"b": "category"}, **columns)
    assert codes(schema, **columns) == [[1, 1, 0], [0, 1, 2], [0, 2, 1]]
    assert "'Oslo' and 'oslo' in column 'c'" in caplog.text


def test_a_time_as_a_number_counts_seconds():
    times = ["1970-01-01 00:00:00", "1970-01-02T00:00:05"]
    assert codes(fitted({"t": "number"}, t=times)[0], t=times) == [[0, 86405]]
    mixed = ["1970-01-01T01:00:00+01:00", "1970-01-02T00:00:05"]
    assert codes(fitted({"t": "number"}, t=mixed)[0], t=mixed) == [[0, 86405]]
    with pytest.raises(InputError, match="row 2: '2024-02-30' in column 't' is not a time"):
        fitted({"t": "number"}, t=["2024-02-29", "2024-02-30"])


@pytest.mark.parametrize(
    "cells",
    [
        ["0", "0xFFFFFFFFFFFFFFFF", "0xfffffffffffffffe", "9007199254740993"],
        ["-9223372036854775808", "9223372036854775807", "+9007199254740993", "0b11"],
        ["-1", "0x8000000000000001", "9007199254740993.0", "5"],
    ],
)
def test_long_integers_and_hex_stay_exact_whatever_stands_beside_them(cells):
    exact = [int(cell.removesuffix(".0"), 0) for cell in cells]
    schema, _ = fitted(a=cells)
    for beside in ("0", "", "0.5", "-3", "1e300"):
        assert codes(schema, a=[*cells, beside])[0][:-1] == [n - min(exact) for n in exact]


@pytest.mark.parametrize("seed", range(20))
def test_a_number_on_or_beside_a_step_falls_as_exact_arithmetic_says(seed):
    random = Random(seed)
    width, point = random.choice([1, 7, 52, 64]), random.choice([0, 0, -3, 9])
    offset = random.choice([0, -5, 2**40, -(2**62)])
    field = Field("a", "number", width, fraction_bits=point, offset=offset)
    steps = [offset + n for n in (-1, 0, 1, 2**width - 1, 2**width, random.randrange(2**width))]
    on = np.ldexp(np.array(steps, float), -point)
    values = np.concatenate([on, np.nextafter(on, np.inf), np.nextafter(on - 2.0**-99, -np.inf)])
    exact = [math.floor(Fraction(value) * Fraction(2) ** point) - offset for value in values]
    assert field.encode_numbers(values).tolist() == [min(max(n, 0), 2**width - 1) for n in exact]


@pytest.mark.parametrize(
    ("shape", "share", "most_bits"),
    [
        (lambda x: np.exp(4 * x), 0.94, 52),
        (lambda x: np.exp(30 * x), 0.35, 52),
        (lambda x: np.where(x > 1.5, 1e30, np.where(x < -1.5, -9999, x)), 0.94, 18),
        (lambda x: np.where(x > 2, 1e300 * x, x), 0.92, 52),
    ],
)
def test_a_skewed_column_keeps_its_values_apart(shape, share, most_bits):
    values = shape(np.random.default_rng(0).normal(size=1000))
    schema, _ = fitted(a=values)
    steps = np.diff(codes(schema, a=np.unique(values))[0])
    assert (steps >= 0).all() and (steps > 0).mean() > share
    assert schema.encoding.width <= most_bits


@pytest.mark.parametrize(
    ("cells", "typed", "width", "words"),
    [
        (["0010", "1101"], False, 4, [2, 13]),
        (["0x" + "f" * 25, "0x1"], False, 100, [2**100 - 1, 1]),
        (["10", "1101"], True, 4, [2, 13]),
        (["0b10", "0b001"], True, 3, [2, 1]),
        (["0x0A", "0xff"], True, 8, [10, 255]),
        (["1e3", "0b1"], True, 12, [0x1E3, 0x0B1]),
        (["10", "300"], True, 16, [10, 300]),
        ([10, 11], True, 8, [10, 11]),
    ],
)
def test_a_word_of_bits_is_in_x_as_it_stands(cells, typed, width, words):
    schema, _ = fitted({"a": "bits"} if typed else None, a=cells)
    assert [(each.kind, each.width) for each in schema.encoding.layout] == [("bits", width)]
    assert codes(schema, a=cells) == [[word >> bit & 1 for word in words] for bit in range(width)]
    assert schema.encoding.port_values(schema.encode(open_source({"a": cells}))) == words
    with pytest.raises(InputError, match=f"row 1: .* does not fit its field of {width} bits"):
        codes(schema, a=[hex(2**width)])


@pytest.mark.parametrize(
    ("cells", "values"), [(["0010", "1101"], [2, 13]), (["0a", "1F"], [10, 31])]
)
def test_bit_strings_and_bare_hex_can_be_numbers(cells, values):
    assert codes(fitted({"a": "number"}, a=cells)[0], a=cells) == [values]


def test_whole_numbers_that_seldom_recur_are_classes_only_if_the_user_says_so():
    data = open_source({"a": range(50), "price": [n * n for n in range(50)]})
    assert fit_schema(data)[0].task.kind == "numbers"
    assert len(fit_schema(data, types={"price": "category"})[0].classes) == 50


def test_columns_are_found_by_name():
    schema, _ = fitted(a=[0, 7], b=[0, 3])
    assert codes(schema, other=[9], b=[2], a=[5]) == [[5], [2]]
    assert codes(schema, **{"A ": [5], "B": [0], "b": [2]}) == [[5], [2]]
    with pytest.raises(InputError, match="needs the column 'b'"):
        codes(schema, a=[5])


def test_the_label_may_be_given_by_number():
    assert fit_schema(open_source({"a": ["x", "y"], "b": [1, 2]}), 1)[0].classes == ("x", "y")


def test_pixel_i_is_byte_i_of_x():
    images = np.random.default_rng(0).integers(0, 256, (4, 2, 3), np.uint8)
    schema, _ = fit_schema(open_source((images, [0, 1, 0, 1])))
    ports = schema.encoding.port_values(schema.encode(open_source(images)))
    assert ports == [int.from_bytes(image.tobytes(), "little") for image in images]
    with pytest.raises(InputError, match="a pixel is fractional"):
        schema.encode(open_source(images / 255))
    with pytest.raises(InputError, match=r"shape \(3, 2\)"):
        schema.encode(open_source(images.reshape(4, 3, 2)))


def test_classes_are_in_numeric_order_and_keep_their_spelling():
    schema, _ = fit_schema(open_source({"a": [1, 2, 3, 4], "label": ["10", "2.0", "2", "-1"]}))
    assert schema.classes == ("-1", "2.0", "10")
