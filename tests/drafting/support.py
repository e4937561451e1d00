"""Files for the drafting tests."""

import csv

from bayesfleet.drafting.check import check_file
from bayesfleet.formats import load_model
from bayesfleet.rows import read_batches

NOW = 1_800_000_000.0


def write_csv(path, columns, delimiter=","):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows(
            [columns, *zip(*columns.values(), strict=True)]
        )
    return path


def saved_and_fitting(drafted, files):
    """The draft's text, having shown that it reads back the same and that the files fit it."""
    path = files[0].with_name("drafted.yaml")
    drafted.save(path)
    assert load_model(path) == drafted.model
    for file in files:
        counted = sum(map(len, read_batches(file, drafted.model, now=NOW)))
        check = check_file(file, drafted.model, NOW)
        assert check.fits
        assert check.rows == counted
    return path.read_text(encoding="utf-8")
