import numpy as np
import pytest

from learnsynth import InputError
from learnsynth.api.sources import open_source
from learnsynth.data.schema import fit_schema


def fitted(types=None, **columns):
    rows = len(next(iter(columns.values())))
    data = open_source({**columns, "label": ["xy"[row % 2] for row in range(rows)]})
    return fit_schema(data, types=types)


def codes(schema, **columns):
    return schema.encode(open_source(columns)).T.tolist()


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


def test_identifiers_and_empty_columns_are_left_out_unless_typed():
    columns = {"id": range(30), "name": [f"n{n}" for n in range(30)], "no": [""] * 30}
    assert set(fitted(**columns, age=range(30))[1]) == {"id", "name", "no"}
    assert set(fitted({"id": "number"}, **columns)[1]) == {"name", "no"}


def test_columns_are_found_by_name():
    schema, _ = fitted(a=[0, 7], b=[0, 3])
    assert codes(schema, other=[9], b=[2], a=[5]) == [[5], [2]]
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
    schema, _ = fit_schema(open_source({"a": [1, 2, 3, 4], "label": ["10", "02", "2.0", "-1"]}))
    assert schema.classes == ("-1", "02", "10")
