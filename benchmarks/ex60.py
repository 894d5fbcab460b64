"""Fulfringe on IWLS 2020 ex60, scored by learnsynth and by the contest's own scorer."""

import sys

from common import accuracy_by_abc, iwls_path, iwls_rows, judge, parser
from sklearn.tree import DecisionTreeClassifier

import learnsynth
from learnsynth.data.readers.files import read_bytes


def main():
    data = parser(__doc__).parse_args().data
    train, valid, test = (iwls_path(data, "ex60", part) for part in ("train", "valid", "test"))
    # The contest let teams train on both files.
    model = learnsynth.train([train, valid], test=test, learner="fulfringe")
    report = model.report
    accuracy = report["test_accuracy"]
    by_abc = accuracy_by_abc(model.design.aiger(), read_bytes(test))

    (x, y), (more_x, more_y) = (iwls_rows(data, "ex60", part) for part in ("train", "valid"))
    tree = DecisionTreeClassifier(criterion="entropy", random_state=0)
    tree.fit([*x, *more_x], [*y, *more_y])
    print(f"fulfringe          {accuracy:.2%}, {report['gates']} gates, {report['ands']} ANDs")
    print(f"ABC's &mltest      {by_abc:.2%}")
    print(f"scikit-learn tree  {tree.score(*iwls_rows(data, 'ex60', 'test')):.2%}")
    return judge({"at least 99%": accuracy >= 0.99, "ABC agrees": by_abc == accuracy})


if __name__ == "__main__":
    sys.exit(main())
