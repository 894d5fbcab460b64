"""id3 and Fulfringe beside scikit-learn's entropy tree on the IWLS 2020 functions, on one core.

All fit the training file. Fulfringe also stops and prunes by the validation file. Times are CPU
time, the least of some repeats, from arrays in memory to a learned model.
"""

import sys
import time
from collections import deque
from functools import partial

import numpy as np
from common import iwls_rows, judge, parser
from sklearn.tree import DecisionTreeClassifier

from learnsynth.data.encoding import Encoding, Field
from learnsynth.data.rows import Rows
from learnsynth.data.schema import Schema
from learnsynth.data.tasks import Classification
from learnsynth.learners.problem import Problem
from learnsynth.learners.registry import LEARNERS
from learnsynth.options import Options


def learn(learner, train, valid):
    """Timed whole: choosing features, packing bits, growing and pruning."""
    inputs = train[0].shape[1]
    encoding = Encoding(tuple(Field(f"x{i}", "number", 1, i) for i in range(inputs)), (inputs,))
    rows = [Rows(x, y, np.ones(len(y))) for x, y in (train, valid)]
    return deque(
        LEARNERS[learner](
            Problem(
                Schema(encoding, Classification(("0", "1"))), *rows, np.arange(2), Options(jobs=1)
            )
        ),
        maxlen=1,
    )[0]


def timed(fit, repeats):
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        model = fit()
        seconds.append(time.process_time() - start)
    return model, min(seconds)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--repeats", type=int, default=3, help="the first one warms up")
    arguments.add_argument("--score-on", choices=["test", "valid"], default="test")
    options = arguments.parse_args()
    paths = (options.data / "iwls2020").glob("ex*.train.pla*")
    names = sorted({path.name.partition(".")[0] for path in paths})
    if not names:
        arguments.error(f"{options.data / 'iwls2020'} holds no ex*.train.pla")

    def show(title, figures):
        print(title, *(f"{1000 * s:10.1f} ms {accuracy:7.2%}" for s, accuracy in figures))

    print("    ", *(f"{title:>21}" for title in ("scikit-learn", "id3", "fulfringe")))
    results = []
    for name in names:
        train, valid, (x, y) = (
            iwls_rows(options.data, name, part) for part in ("train", "valid", options.score_on)
        )
        tree = DecisionTreeClassifier(criterion="entropy", random_state=0)
        fits = [partial(tree.fit, train[0].astype(np.float32), train[1])]
        fits += [partial(learn, learner, train, valid) for learner in ("id3", "fulfringe")]
        fitted = [timed(fit, options.repeats) for fit in fits]
        results.append([(seconds, (model.predict(x) == y).mean()) for model, seconds in fitted])
        show(name, results[-1])
    means = np.mean(results, axis=0)
    show("mean", means)
    (theirs, their_accuracy), (id3, _), (fulfringe, accuracy) = means
    print(f"{len(names)} functions")
    return judge(
        {
            f"id3 is at least 10 times as fast: {theirs / id3:.1f}": theirs >= 10 * id3,
            f"Fulfringe takes at most twice the time: {fulfringe / theirs:.2f}": (
                fulfringe <= 2 * theirs
            ),
            "Fulfringe is more accurate": accuracy > their_accuracy,
        }
    )


if __name__ == "__main__":
    sys.exit(main())
