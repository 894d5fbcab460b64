"""The paper's image reconstruction, on the photographs that scikit-image bundles.

16 grey levels, each bit flipped with chance 5%, and a 5 x 5 window. The circuits learn from one set
of photographs and are scored on another.
"""

import argparse
import sys
from pathlib import Path

import skimage
from common import judge
from papers import Clock, add_jobs

import learnsynth
from learnsynth.report.terminal import training_lines

PHOTOGRAPHS = Path(skimage.__file__).parent / "data"
SEEN = ("astronaut.png", "coffee.png", "brick.png", "rocket.jpg")
UNSEEN = (
    "camera.png",
    "chelsea.png",
    "coins.png",
    "moon.png",
    "grass.png",
    "motorcycle_left.png",
    "clock_motion.png",
    "cell.png",
    "hubble_deep_field.jpg",
    "page.png",
    "text.png",
)
# What each learner must beat, and by how many dB.
RIVALS = {"rank": ("median", 1.0), "fulfringe": ("noisy", 0.0)}


def main():
    arguments = add_jobs(argparse.ArgumentParser(description=__doc__))
    arguments.add_argument("--learner", choices=list(RIVALS), action="append")
    arguments.add_argument("--runs", type=Path, default=Path("build"), help="where the runs go")
    options = arguments.parse_args()
    seen, unseen = ([PHOTOGRAPHS / name for name in names] for names in (SEEN, UNSEEN))
    targets = {}
    for learner in options.learner or RIVALS:
        with Clock() as clock:
            model = learnsynth.train_filter(seen, test=unseen, learner=learner, jobs=options.jobs)
        checks = model.verify()
        run = options.runs / f"filter-{learner}"
        model.save(run)
        print(*training_lines(model.figures, str(run)), f"trained in {clock}", sep="\n")
        print(f"proofs: {checks['proofs']}; cocotb: {checks['cocotb']}\n", flush=True)
        rival, margin = RIVALS[learner]
        exact, psnr = (
            min(
                each["filtered"][key] - each[rival][key]
                for each in model.report["filter"]["images"]
            )
            for key in ("exact", "psnr")
        )
        gains = f"by at least {100 * exact:.2f} points and {psnr:.2f} dB"
        targets[f"{learner} beats {rival} on each photograph: {gains}"] = (
            exact > 0 and psnr > margin
        )
    return judge(targets)


if __name__ == "__main__":
    sys.exit(main())
