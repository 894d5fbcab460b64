"""Numeric functions: sizes within one step, and two curves beside a ROM and the textbook's form."""

import argparse
import json
import os
import sys
from itertools import product
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from common import judge
from matplotlib.ticker import FormatStrFormatter, NullFormatter

import learnsynth
from learnsynth.hardware.synthesis import synthesize
from learnsynth.hardware.targets import TARGETS

HERE = Path(__file__).parent
SAVED, PLOT = HERE / "functions.json", HERE.parent / "docs" / "error-against-size.svg"
OURS, MAX_LUTS, MAX_FORMS = "learnsynth", 100, 30

WORD, FRACTION = {"width": 8}, {"width": 12, "fraction_bits": 12}
SIGNED, LONG = WORD | {"signed": True}, {"width": 16, "fraction_bits": 16}
BIPOLAR = {"width": 12, "fraction_bits": 11, "signed": True}
NOISE = np.random.default_rng(0).integers(0, 256, 1024)
# The function, its fields and its output.
USUAL = {
    "sin, a quarter period": (lambda x: np.sin(np.pi / 2 * x), [FRACTION], FRACTION),
    "1/x on [1, 2)": (
        lambda x: 1 / (1 + x),
        [FRACTION],
        {"width": 12, "fraction_bits": 13, "offset": 4096},
    ),
    "log2 on [1, 2)": (lambda x: np.log2(1 + x), [FRACTION], FRACTION),
}
OTHERS = {
    "sin, a full period": (lambda x: np.sin(2 * np.pi * x), [FRACTION], BIPOLAR),
    "tanh on [-4, 4)": (np.tanh, [BIPOLAR | {"fraction_bits": 9}], BIPOLAR),
    "sqrt on [0, 1)": (np.sqrt, [FRACTION], FRACTION),
    "4095/x from 1": (lambda x: 4095 / x, [{"width": 12, "min": 1}], {"width": 12}),
    "gamma 2.2, 8 bits": (lambda x: 255 * (x / 255) ** 2.2, [WORD], WORD),
    "a curve with a jump": (lambda x: np.where(x < 0.37, x, 1 - x * x / 2), [FRACTION], FRACTION),
    "1,024 random bytes": (lambda x: NOISE[x], [{"width": 10}], WORD),
    "sin, 16 bits": (lambda x: np.sin(np.pi / 2 * x), [LONG], LONG),
    "sqrt, 16 bits": (np.sqrt, [LONG], LONG),
    "exp(-4x), 20 bits to 16": (
        lambda x: np.exp(-4 * x),
        [{"width": 20, "fraction_bits": 20}],
        LONG,
    ),
    "a*b/256 of bytes": (lambda a, b: a * b / 256, [WORD, WORD], WORD),
    "a/b of bytes": (lambda a, b: a / b, [WORD, WORD | {"min": 1}], WORD),
    "atan2 of signed bytes": (lambda q, i: np.arctan2(q, i) * 128 / np.pi, [SIGNED] * 2, SIGNED),
    "RMS of three 6-bit words": (
        lambda a, b, c: np.sqrt((a * a + b * b + c * c) / 3),
        [{"width": 6}] * 3,
        {"width": 8, "fraction_bits": 2},
    ),
}

IQ = np.indices((256, 256)).reshape(2, -1) - 128
# A 10k thermistor with a Beta of 3950 below a 10k resistor, from 125 to -40 degrees Celsius.
CODES = np.arange(142, 3997)
DEGREES = 1 / (1 / 298.15 + np.log(CODES / (4096 - CODES)) / 3950) - 273.15
CURVES = {
    "sqrt(i² + q²)": ({"i": IQ[0], "q": IQ[1], "y": np.hypot(*IQ)}, [1, 2, 3.8, 7.6, 14.5, 26]),
    "Thermistor, °C": ({"x": CODES, "y": DEGREES}, [0.03, 0.1, 0.3, 0.68, 1.7, 4]),
}
# Of the larger and the smaller magnitude. These read the same in Python and in Verilog.
SHARES = [
    ["a + (b >> 1)"],
    ["a + (b >> 2)"],
    ["a + (b >> 2) + (b >> 3)"],
    ["a + (b >> 1) - ((a + (b >> 1)) >> 4)"],
    ["a", "a - (a >> 3) + (b >> 1)"],
    ["a + (b >> 3)", "a - (a >> 3) - (a >> 5) + (b >> 1) + (b >> 4)"],
]


def trained(data, **options):
    """The size, the worst error and the CPU seconds."""
    started = sum(os.times()[:4])
    report = learnsynth.train(data, jobs=1, **options).report
    size = report.get("luts", report["gates"])
    return size, report["bound"]["worst_error"], round(sum(os.times()[:4]) - started)


def within_a_step(function, fields, y, **options):
    y = {"fraction_bits": 0} | y
    ports = {"fields": {f"x{at}": each for at, each in enumerate(fields)}, "y": y}
    options = {"max_error": 2.0 ** -y["fraction_bits"], "target": "xilinx"} | options
    size, _, seconds = trained(function, ports=ports, **options)
    return size, seconds


def usual_row(function, fields, y):
    scale, top = 2 ** y["fraction_bits"], y.get("offset", 0) + (1 << y["width"]) - 1

    def rounded(x):
        return np.minimum(np.rint(function(x) * scale), top) / scale

    return {
        "LUT6": within_a_step(function, fields, y),
        "LUT6, of rounded values": within_a_step(rounded, fields, y),
        "LUT4": within_a_step(function, fields, y, target="ice40"),
        "gates": within_a_step(function, fields, y, target="generic"),
    }


def luts(body, inputs, outputs):
    ports = f"input [{inputs - 1}:0] x, output [{outputs - 1}:0] y"
    verilog = f"module plain({ports});\n{body}\nendmodule\n"
    figures = synthesize(verilog.encode(), "plain", TARGETS["xilinx"]).figures
    assert not any(cell.startswith(("DSP", "RAM")) for cell in figures["cells"])
    return figures["luts"]


def case(name, address, entries, width):
    """Entries that no input reaches are NaN, and become don't-cares."""
    words = (f"{width}'bx" if np.isnan(each) else int(each) % (1 << width) for each in entries)
    arms = "".join(f"{at}: {name} = {word};\n" for at, word in enumerate(words))
    return f"reg [{width - 1}:0] {name};\nalways @* case ({address})\n{arms}endcase\n"


def middles(cells, values, count):
    """The value that errs least in each cell."""
    least, most = np.full((2, count), np.nan)
    np.fmin.at(least, cells, values)
    np.fmax.at(most, cells, values)
    return (least + most) / 2


def rom(address, cells, bits, values, step, inputs):
    """The error, a guess at the size, and what `luts` takes."""
    entries = np.rint(middles(cells, values, 1 << bits) / step)
    width = int(np.nanmax(np.abs(entries))).bit_length() + bool(values.min() < 0)
    body = case("entry", address, entries, max(1, width)) + "assign y = entry;"
    error = np.abs(entries[cells] * step - values).max()
    return error, width * max(64, 1 << bits), (body, inputs, max(1, width))


def magnitude_roms():
    """Of the top bits of both magnitudes, which are taken by inverting."""
    for bits, step in product(range(1, 7), 2.0 ** np.arange(-1, 7)):
        i, q = np.where(IQ < 0, ~IQ, IQ) >> 7 - bits
        parts = (f"x[{top - 1}:{top - bits}] ^ {{{bits}{{x[{top}]}}}}" for top in (7, 15))
        yield rom(f"{{{', '.join(parts)}}}", i << bits | q, 2 * bits, np.hypot(*IQ), step, 16)


def shares_of_min():
    """A constant that centres the error is granted for free."""
    for sums, bits in product(SHARES, range(3, 8)):
        b, a = np.sort(np.where(IQ < 0, ~IQ, IQ) >> 7 - bits, axis=0)
        words = np.max([eval(each, {"a": a, "b": b}) for each in sums], axis=0)
        i, q = (f"x[{top - 1}:{top - bits}] ^ {{{bits}{{x[{top}]}}}}" for top in (7, 15))
        body = f"wire [{bits - 1}:0] i = {i}, q = {q}, a = i > q ? i : q, b = i > q ? q : i;\n"
        body += f"wire [{bits}:0] u = {sums[0]}, v = {sums[-1]};\n"
        body += f"assign y = {'u > v ? u : v' if sums[1:] else 'u'};"
        error = np.ptp((words << 7 - bits) - np.hypot(*IQ)) / 2
        yield error, 0, (body, 16, bits + 1)


def thermistor_roms():
    for bits, step in product(range(3, 13), 2.0 ** np.arange(-4, 5)):
        yield rom(f"x[11:{12 - bits}]", CODES >> 12 - bits, bits, DEGREES, step, 12)


def linear_pieces():
    """A table of starts less a table of drops times the next bits, by shifts and adds."""
    for bits, low, step in product(range(2, 9), range(1, 9), 2.0 ** np.arange(-6, 3)):
        if bits + low > 12:
            continue
        cells, offsets = CODES >> 12 - bits, CODES >> 12 - bits - low & (1 << low) - 1
        drops = np.full(1 << bits, np.nan)
        for cell in np.unique(cells):
            ends = np.flatnonzero(cells == cell)[[0, -1]]
            drops[cell] = np.ptp(DEGREES[ends]) / max(1, np.ptp(ends)) * (1 << 12 - bits)
        drops = np.rint(drops / step)
        rows = sum((offsets >> at & 1) * (drops[cells] // (1 << low - at)) for at in range(low))
        starts = np.rint(middles(cells, DEGREES / step + rows, 1 << bits))
        width, narrow = (int(np.nanmax(each)).bit_length() for each in (2 * starts, drops))
        if narrow <= low:
            continue
        address, first = f"x[11:{12 - bits}]", 12 - bits - low
        body = case("start", address, starts, width) + case("drop", address, drops, narrow)
        terms = (f"(x[{first + at}] ? drop >> {low - at} : {narrow}'d0)" for at in range(low))
        body += f"wire [{narrow - 1}:0] fall = {' + '.join(terms)};\nassign y = start - fall;"
        error = np.abs((starts[cells] - rows) * step - DEGREES).max()
        guess = (width + narrow) * max(1, (1 << bits) / 50) + width + low * (2 * narrow - low)
        yield error, guess, (body, 12, width)


RIVALS = {
    "sqrt(i² + q²)": {"ROM": magnitude_roms, "max and a share of min": shares_of_min},
    "Thermistor, °C": {"ROM": thermistor_roms, "uniform linear pieces": linear_pieces},
}


def front(points, gain=1.0):
    """Those (size, error, ...) whose error is below `gain` times that of every smaller one."""
    kept = []
    for point in sorted(points, key=lambda each: tuple(each[:2])):
        if not kept or point[1] < gain * kept[-1][1]:
            kept.append(point)
    return kept


def rival(forms):
    """Of many forms, Yosys counts those that look best."""
    promising = [(guess, error, parts) for error, guess, parts in forms()]
    if len(promising) > MAX_FORMS:
        promising = front(promising, gain=0.88)
    return front((luts(*parts), float(error)) for _, error, parts in promising)


def is_beaten(point, ours):
    return any(size <= point[0] and error <= point[1] for size, error, _ in ours)


def our_curve(table, bounds, rivals):
    """At some bounds, and at the error of each rival that those do not beat."""
    ours = [trained(table, max_error=bound, target="xilinx") for bound in bounds]
    for point in sorted(point for points in rivals.values() for point in points):
        if not is_beaten(point, ours):
            ours.append(trained(table, max_error=point[1], target="xilinx"))
    return front(ours)


def plot(results):
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "learnsynth"})
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    for panel, name in zip(panels, CURVES, strict=True):
        for label, points in {OURS: results["curves"][name], **results["rivals"][name]}.items():
            style = {"fmt": "o-", "color": "black"} if label == OURS else {"fmt": "s--"}
            sizes, errors = np.array([point[:2] for point in points if point[0]]).T
            panel.plot(sizes, errors, style.pop("fmt"), markersize=4, label=label, **style)
        panel.set(xscale="log", yscale="log", xlabel="Six-input LUTs", title=name)
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_formatter(FormatStrFormatter("%g"))
            axis.set_minor_formatter(NullFormatter())
        panel.grid(alpha=0.3, which="both")
        panel.legend(fontsize=8)
    panels[0].set_ylabel("Worst error")
    figure.savefig(PLOT, metadata={"Date": None})


def main():
    parts = {
        "rivals": (RIVALS, lambda name: {k: rival(forms) for k, forms in RIVALS[name].items()}),
        "curves": (CURVES, lambda name: our_curve(*CURVES[name], results["rivals"][name])),
        "usual": (USUAL, lambda name: usual_row(*USUAL[name])),
        "others": (OTHERS, lambda name: within_a_step(*OTHERS[name])),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=parts, default=parts, help="keep the others")
    results = json.loads(SAVED.read_text()) if SAVED.exists() else {part: {} for part in parts}
    for part in parser.parse_args().only:
        names, measured = parts[part]
        for name in names:
            results[part][name] = measured(name)
            print(f"{name}: {results[part][name]}", flush=True)
            SAVED.write_text(json.dumps(results, ensure_ascii=False) + "\n")
    plot(results)
    targets = {
        f"{name} in {MAX_LUTS} LUT6": row["LUT6"][0] <= MAX_LUTS
        for name, row in results["usual"].items()
    }
    for name, rivals in results["rivals"].items():
        for label, points in rivals.items():
            ours = results["curves"][name]
            targets[f"{name}, below {label}"] = all(is_beaten(each, ours) for each in points)
    return judge(targets)


if __name__ == "__main__":
    sys.exit(main())
