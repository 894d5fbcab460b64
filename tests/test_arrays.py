import struct
import zlib

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import learnsynth
from learnsynth import InputError
from learnsynth.data.images import read_as_seen, read_image
from learnsynth.data.sources import read_inputs

QUICK = {"learner": "id3", "jobs": 1}
X = np.random.default_rng(0).integers(0, 200, (120, 4, 3)).astype(np.uint8)
FLAT, Y = X.reshape(120, 12), X[:, 1, 2] // 70


def png(width, height, colour_type, lines):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + zlib.crc32(kind + body).to_bytes(4)

    header = struct.pack(">IIBBBBB", width, height, 16, colour_type, 0, 0, 0)
    body = zlib.compress(b"".join(b"\0" + line.astype(">u2").tobytes() for line in lines))
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", body) + chunk(b"IEND", b"")
    )


def holds(data, inputs, labels):
    return np.array_equal(data.array, inputs) and data.labels.to_pylist() == list(map(str, labels))


def test_one_hot_labels_are_one_class_a_row():
    model = learnsynth.train(FLAT, np.eye(3)[Y], **QUICK)
    assert model.classes == ["0", "1", "2"]
    assert model.evaluate(FLAT, np.eye(3)[Y]) == model.evaluate(FLAT, Y)
    assert (model.predict(FLAT).astype(int) == Y).mean() > 0.95


@pytest.mark.parametrize(
    "names", [("images", "labels"), ("arr_0", "arr_1"), ("x", "Y"), ("data", "target"), ("a", "b")]
)
def test_an_npz_with_other_keys(names, tmp_path):
    np.savez(tmp_path / "a.npz", **dict(zip(names, (X, Y), strict=True)))
    assert holds(read_inputs(tmp_path / "a.npz")[0], X, Y)


@pytest.mark.parametrize("form", ["{}_{}", "{1}{0}"])
def test_an_npz_of_parts_gives_each_use_its_own(form, tmp_path):
    parts, path = {"test": slice(100, None), "train": slice(100)}, tmp_path / "a.npz"
    kinds = {"X": X, "y": Y}
    np.savez(path, **{form.format(k, p): kinds[k][parts[p]] for k in kinds for p in parts})
    rows, _, test = read_inputs(path, test=path)
    assert holds(rows, X[:100], Y[:100]) and holds(test, X[100:], Y[100:])
    with pytest.raises(InputError, match="'x_valid' and 'y_valid'"):
        read_inputs(path, valid=path)


def test_npy_pairs(tmp_path):
    arrays = {"X_train": X[:100], "y_train": Y[:100], "X_test": X[100:], "y_test": Y[100:]}
    for name, array in (arrays | {"a": X, "b": Y}).items():
        np.save(tmp_path / name, array)
    rows, _, test = read_inputs(tmp_path / "X_train.npy", test=tmp_path / "X_test.npy")
    assert holds(rows, X[:100], Y[:100]) and holds(test, X[100:], Y[100:])
    first, second = tmp_path / "a.npy", tmp_path / "b.npy"
    for given in ([[first, second]], [[second, first]], [first, second]):
        assert holds(read_inputs(*given)[0], X, Y)
    both = read_inputs([tmp_path / "X_train.npy", tmp_path / "X_test.npy"])[0]
    assert holds(both, X, Y)


@pytest.mark.parametrize(("colour_type", "channels"), [(0, 1), (2, 3), (4, 2), (6, 4)])
@pytest.mark.parametrize("most", [200, 60_000])
def test_a_png_of_16_bits_keeps_its_levels(colour_type, channels, most, tmp_path):
    pixels = np.random.default_rng(1).integers(0, most, (5, 4, channels))
    has_alpha = channels % 2 == 0
    if has_alpha:
        pixels[..., -1] = 0xFFFF
    (tmp_path / "a.png").write_bytes(png(4, 5, colour_type, pixels))
    wanted = pixels[..., : channels - has_alpha].squeeze()
    assert np.array_equal(read_as_seen(tmp_path / "a.png"), wanted)


def test_dark_images_of_16_bits_are_learned(tmp_path):
    for row, (image, label) in enumerate(zip(X, Y, strict=True)):
        (tmp_path / str(label)).mkdir(exist_ok=True)
        Image.fromarray(image.astype(np.uint16)).save(tmp_path / str(label) / f"{row}.png")
    assert learnsynth.train(tmp_path, **QUICK).evaluate(tmp_path)["accuracy"] > 0.95
    assert np.array_equal(read_image(tmp_path / str(Y[0]) / "0.png"), X[0])


@pytest.mark.parametrize("read", [read_image, read_as_seen])
def test_a_huge_image_is_refused_from_its_header(read, tmp_path):
    (tmp_path / "a.png").write_bytes(png(13_000, 13_000, 0, []))
    with pytest.raises(InputError, match="13,000 x 13,000 pixels is over the limit"):
        read(tmp_path / "a.png")


def test_a_shape_trains_as_images_do(tmp_path):
    frame = pd.DataFrame(FLAT, columns=[f"p{n}" for n in range(12)]).assign(kind=Y)
    frame.to_csv(tmp_path / "a.csv", index=False)
    images = learnsynth.train(X, Y, **QUICK)
    flat = learnsynth.train(FLAT, Y, shape=(4, 3), **QUICK)
    learnsynth.train(tmp_path / "a.csv", shape="4x3", **QUICK).save(tmp_path / "run")
    model = learnsynth.load(tmp_path / "run")
    assert model.design.schema.encoding.image_shape == (4, 3)
    assert model.file("circuit.aig") == flat.file("circuit.aig") == images.file("circuit.aig")
    frame.iloc[:, ::-1].to_csv(tmp_path / "b.csv", index=False)
    frame.iloc[:, :-1].to_csv(tmp_path / "c.csv", index=False, header=False)
    for rows in (tmp_path / "b.csv", tmp_path / "c.csv", X, FLAT):
        assert model.encode(rows) == images.encode(X)
    assert model.evaluate(tmp_path / "b.csv") == images.evaluate(X, Y)
    with pytest.raises(InputError, match="needs 9 inputs, and there are 12"):
        learnsynth.train(frame, shape="3x3")
    with pytest.raises(InputError, match="not --shape 3x4"):
        learnsynth.train(X, Y, shape="3x4")
