"""The paper's handwritten digits: MNIST reduced to 16 x 16 bits, learned by Muesli and by vote.

Each digit is cropped to its ink, scaled to fill the grid along its longer side, and cut at a
quarter of full intensity. The time is that of training, minimising and counting.
"""

import logging
import sys

import numpy as np
from common import judge, parser
from papers import Clock, add_jobs
from PIL import Image, ImageOps

import learnsynth
from learnsynth.data.sources import open_examples

SIDE = 16
PAPER_ACCURACY, VOTE_ACCURACY, MUESLI_SECONDS = 0.939, 0.98, 300
# Yosys needs long to count a larger voting circuit.
BUDGETS = {"muesli": None, "vote": 5_000}


def reduced(pixels):
    image = Image.fromarray(pixels)
    ink = image.crop(image.getbbox())
    return np.asarray(ImageOps.pad(ink, (SIDE, SIDE), Image.Resampling.BILINEAR)) >= 64


def digits(data, part):
    plain = data / "mnist" / f"{part}-images-idx3-ubyte"
    rows = open_examples(plain if plain.exists() else plain.with_suffix(".gz"), ())
    return np.stack([reduced(each) for each in rows.array]), np.array(rows.labels.to_pylist())


def main():
    arguments = add_jobs(parser(__doc__))
    arguments.add_argument("--learner", choices=list(BUDGETS), action="append")
    options = arguments.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("learnsynth").setLevel(logging.INFO)
    train, test = digits(options.data, "train"), digits(options.data, "t10k")
    targets = {}
    for learner in options.learner or BUDGETS:
        with Clock() as clock:
            model = learnsynth.train(
                *train, test=test, learner=learner, max_gates=BUDGETS[learner], jobs=options.jobs
            )
        accuracy, cells = model.report["test_accuracy"], model.synthesize("asic")
        print(
            f"{learner:<8}{accuracy:.2%}, {model.report['gates']:,} gates, "
            f"{cells['gates']:,} cells of area {cells['area']:,.0f}, {clock}",
            flush=True,
        )
        checks = model.verify()
        print(f"{'':<8}proofs: {checks['proofs']}; cocotb: {checks['cocotb']}", flush=True)
        wanted = PAPER_ACCURACY if learner == "muesli" else VOTE_ACCURACY
        targets[f"{learner} reaches {wanted:.1%}"] = accuracy >= wanted
        if learner == "muesli":
            targets[f"muesli takes at most {MUESLI_SECONDS} s"] = clock.wall <= MUESLI_SECONDS
    return judge(targets)


if __name__ == "__main__":
    sys.exit(main())
