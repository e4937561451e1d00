import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import CategoricalNB
from sklearn.utils.estimator_checks import parametrize_with_checks

from bayesfleet.classifier import NaiveBayes

# These two ignore the `categorical` tag. Weights are compared with `CategoricalNB` below.
FRACTIONAL = dict.fromkeys(
    ["check_sample_weight_equivalence_on_dense_data", "check_classifiers_one_label_sample_weights"],
    "its X has fractions, which are refused rather than truncated",
)


@parametrize_with_checks([NaiveBayes()], expected_failed_checks=lambda _: FRACTIONAL)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.fixture
def data():
    random = np.random.default_rng(0)
    y = random.choice(3, 2000, p=[0.6, 0.3, 0.1])
    X = random.binomial([1, 3, 8, 200], 0.45 + 0.03 * y[:, None])
    return X, np.array(["a", "b", "c"])[y], random.random(2000) * 3


@pytest.mark.parametrize("alpha", [1.0, 0.25])
@pytest.mark.parametrize("weighted", [False, True])
def test_it_matches_categorical_nb(data, alpha, weighted):
    X, y, weights = data
    weights = weights if weighted else None
    totals = np.bincount(np.unique(y, return_inverse=True)[1], weights) + alpha
    peer = CategoricalNB(alpha=alpha, class_prior=totals / totals.sum()).fit(X, y, weights)
    ours = NaiveBayes(alpha=alpha).fit(X, y, weights)
    np.testing.assert_allclose(ours.predict_proba(X), peer.predict_proba(X), rtol=1e-10)
    assert (ours.predict(X) == peer.predict(X)).all()


def test_batches_that_bring_new_categories_add_up_to_one_fit(data):
    X, y, _ = data
    pieces = NaiveBayes()
    for rows in np.array_split(X[:, 3].argsort(), 20):
        pieces.partial_fit(X[rows], y[rows], classes=["c", "b", "a"])
    assert np.array_equal(pieces.predict_proba(X), NaiveBayes().fit(X, y).predict_proba(X))


def test_gaps_and_unseen_categories_are_summed_out(data):
    X, y, _ = data
    without = NaiveBayes().fit(X[:, 1:], y).predict_proba(X[:5, 1:])
    for value in (np.nan, 7):
        asked = np.column_stack([np.full(5, value), X[:5, 1:]])
        np.testing.assert_allclose(NaiveBayes().fit(X, y).predict_proba(asked), without)


def test_a_refused_batch_counts_nothing():
    classifier = NaiveBayes().fit([[0], [1]], ["no", "yes"])
    for X, y, words in [([[5]], ["maybe"], "'maybe'"), ([[0.5]], ["no"], "fraction")]:
        with pytest.raises(ValueError, match=words):
            classifier.partial_fit(X, y)
    assert classifier.predict_proba([[1]])[0] == pytest.approx([1 / 3, 2 / 3])


def test_a_row_that_no_class_allows_is_refused():
    classifier = NaiveBayes(alpha=0).fit([[0, 0], [1, 1]], [0, 1])
    with pytest.raises(ValueError, match="row 1 of X is impossible"):
        classifier.predict([[0, 0], [0, 1]])


def test_many_classes_and_the_network_behind_them():
    X = pd.DataFrame({"class": np.arange(600) % 2})
    network = NaiveBayes().fit(X, np.arange(600) % 200).network_
    assert network.query("class", {"class_": 199}).distribution["1"] == pytest.approx(0.8)
