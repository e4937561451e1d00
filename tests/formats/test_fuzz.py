"""Damaged files either load as a sound model or get one clear message."""

import gzip
import os
import random
import re

import numpy as np
import pytest

from bayesfleet import InputError
from bayesfleet.formats import load_model, read_network, write_network
from bayesfleet.formats.definition import from_json, to_json
from tests.formats.support import MODEL_FILE, written
from tests.formats.test_networks import SAMPLES
from tests.formats.test_saved import FIXTURES

ROUNDS = int(os.environ.get("BAYESFLEET_FUZZ_ROUNDS", "500"))
SEEDS = {
    **{extension: text.encode() for extension, text in SAMPLES.items()},
    "yaml": MODEL_FILE.encode(),
    "json": (FIXTURES / "everything.json").read_bytes(),
    "bif.gz": gzip.compress(SAMPLES["bif"].encode(), mtime=0),
}
SPLINTERS = [
    *rb"""( ) { } [ ] ; , : | " ' \ / /* // % < > = - . & *a &a ! ? ~ << "" [] {} ---""".split(),
    *b"0 -1 1e999 1e308 1e-320 nan null true table default node 99999999999999999999".split(),
    *(b"\n", b"\t", b" ", b"\0", b"\xff", "é\u2028٣".encode(), b"9" * 5000),
]


def damaged(data, chance):
    pieces = re.findall(rb"[\w.]+|.", data, re.DOTALL)
    for _ in range(chance.choice([1, 1, 2, 4])):
        at, length = chance.randrange(len(pieces) + 1), chance.choice([0, 1, 1, 1, 3, 20, 500])
        start = chance.randrange(len(pieces) + 1)
        options = [], [chance.choice(SPLINTERS)], pieces[start : start + chance.choice([1, 12])]
        pieces[at : at + length] = chance.choice(options)
    return b"".join(pieces)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("extension", SEEDS)
def test_damage_gives_clear_errors_only(tmp_path, extension):
    refused = 0
    for seed in range(ROUNDS):
        path = written(tmp_path, f"m.{extension}", damaged(SEEDS[extension], random.Random(seed)))
        try:
            model = load_model(path)
        except InputError as error:
            message = str(error)
            assert message.startswith(str(path)), f"seed {seed}"
            assert message.isprintable(), f"seed {seed}"
            refused += 1
            continue
        assert from_json(to_json(model)) == model, f"seed {seed}"
        if extension != "yaml":
            fitted = read_network(path)
            assert np.allclose(model.layout.row_sums(fitted.probabilities), 1), f"seed {seed}"
            write_network(fitted, tmp_path / "again.json")
    assert ROUNDS / 2 < refused < ROUNDS
