"""Naive Bayes beside scikit-learn's `CategoricalNB`, from the same integer array."""

from functools import partial

import numpy as np
from sklearn.naive_bayes import CategoricalNB

from bayesfleet.classifier import NaiveBayes
from benchmarks.support import best_seconds, parser, print_table

BATCH_ROWS = 1_000
CATEGORIES = 10
SHAPES = ((5, 2), (20, 2), (20, 10))


def labelled_rows(rows, features, classes):
    random = np.random.default_rng(0)
    y = random.integers(classes, size=rows)
    leanings = random.uniform(0.3, 0.7, (classes, features))
    return random.binomial(CATEGORIES - 1, leanings[y]), y


def learn(classifier, X, y, classes):
    for start in range(0, len(y), BATCH_ROWS):
        batch = slice(start, start + BATCH_ROWS)
        classifier.partial_fit(X[batch], y[batch], classes=classes)
    return classifier


def compare(rows, features, class_count):
    X, y = labelled_rows(rows, features, class_count)
    classes, prior = np.arange(class_count), (np.bincount(y) + 1) / (rows + class_count)
    ours = NaiveBayes(min_categories=CATEGORIES)
    theirs = CategoricalNB(min_categories=CATEGORIES, class_prior=prior)
    learn(ours, X, y, classes)
    theirs.fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X[:10_000]), theirs.predict_proba(X[:10_000]))
    for task, work in {
        "`partial_fit`": lambda classifier: learn(classifier, X, y, classes),
        "`predict`": lambda classifier: classifier.predict(X),
    }.items():
        mine, other = (best_seconds(partial(work, each), 2) for each in (ours, theirs))
        speeds = f"{rows / mine:,.0f}", f"{rows / other:,.0f}", f"{other / mine:.1f}×"
        yield task, features, class_count, *speeds


def main():
    rows = 50_000 if parser(__doc__).parse_args().quick else 1_000_000
    print_table(
        ["Task", "Features", "Classes", "bayesfleet, rows/s", "scikit-learn, rows/s", "Speed-up"],
        (line for shape in SHAPES for line in compare(rows, *shape)),
    )


if __name__ == "__main__":
    main()
