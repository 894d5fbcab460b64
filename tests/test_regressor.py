import pickle

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks
from test_estimator import no_tools  # noqa: F401
from test_regression_report import LABELS, plant

import learnsynth
from learnsynth import CircuitRegressor

QUICK = {"effort": 0.1, "n_jobs": 1}
INPUTS = ["flow", "valve", "mode"]


@pytest.mark.usefixtures("no_tools")
def test_scikit_learns_checks_pass_on_the_defaults_and_start_no_tool():
    results = estimator_checks.check_estimator(CircuitRegressor(), on_skip=None)
    others = {each["check_name"] for each in results if each["status"] != "passed"}
    # That one is for libraries of arrays other than NumPy, and needs a variable set at start.
    assert len(results) > 50 and others <= {"check_array_api_input"}
    quick = CircuitRegressor(**QUICK)
    estimator_checks.check_dataframe_column_names_consistency("CircuitRegressor", quick)


def test_its_parameters_are_those_that_a_regression_reads():
    parameters = CircuitRegressor().get_params().keys()
    assert parameters >= {"max_rmse", "max_error", "max_luts", "ports", "random_state"}
    assert not parameters & {"min_accuracy", "class_weight", "score_port", "code", "task"}


def test_a_frame_of_labels_names_the_outputs_and_the_saved_run_agrees(tmp_path):
    train, test = plant(90, 0), plant(100, 1)
    regressor = CircuitRegressor(**QUICK).fit(train[INPUTS], train[LABELS])
    assert regressor.score(test[INPUTS], test[LABELS]) > 0.9
    pickle.loads(pickle.dumps(regressor)).save(tmp_path)
    model = learnsynth.load(tmp_path)
    assert (model.predict(test) == regressor.predict(test[INPUTS])).all()
    assert [each["name"] for each in model.evaluate(test)["outputs"]] == LABELS


def test_a_few_rows_are_cross_validated_when_the_model_is_made():
    table = plant(30, 0)[["flow", "heat"]]
    regressor = CircuitRegressor(**QUICK).fit(table[["flow"]], table["heat"])
    late = pickle.loads(pickle.dumps(regressor)).to_model().report
    at_once = learnsynth.train(table, effort=0.1, jobs=1).report
    assert late["own_rows"] == at_once["own_rows"] and late["own_rows"]["folds"] == 5
    assert late["estimated_rmse"] == at_once["estimated_rmse"] > late["train_rmse"]


def test_weights_choose_between_labels_of_the_same_inputs():
    inputs = np.tile(np.arange(4), 100)[:, None]
    is_high = np.arange(400) >= 200
    labels = 50 * inputs[:, 0] + 100 * is_high
    regressor = CircuitRegressor(**QUICK).fit(inputs, labels, np.where(is_high, 9, 1))
    assert regressor.predict(inputs[:4]) == pytest.approx([90, 140, 190, 240], abs=10)


def test_a_search_over_a_pipeline_finds_the_columns_that_matter():
    table = plant(90, 0)
    columns = [make_column_transformer((StandardScaler(), [name])) for name in ("valve", "flow")]
    pipeline = make_pipeline(columns[0], CircuitRegressor(**QUICK))
    search = GridSearchCV(pipeline, {"columntransformer": columns}, cv=2)
    search.fit(table[INPUTS], table["heat"])
    assert search.best_index_ == 1 and search.best_score_ > 0.7
