"""In a file of its own, as the checks fit dozens of times and so can run beside the others."""

from sklearn.utils.estimator_checks import check_estimator

from learnsynth import CircuitClassifier


def test_scikit_learns_checks_pass_on_the_default_estimator():
    results = check_estimator(CircuitClassifier(), on_skip=None)
    others = {each["check_name"] for each in results if each["status"] != "passed"}
    # That one is for libraries of arrays other than NumPy, and needs a variable set at start.
    assert len(results) > 50 and others <= {"check_array_api_input"}
