"""`bayesfleet sample`"""

from collections.abc import Iterator
from pathlib import Path

import click

from bayesfleet.errors import InputError
from bayesfleet_services.cli.guards import refuse_overwriting
from bayesfleet_services.cli.options import PATH, json_option
from bayesfleet_services.cli.output import print_json, progress, say

_BATCH_CELLS = 1 << 23


@click.command("sample")
@click.argument("network", type=PATH)
@click.option("--rows", type=click.IntRange(min=0), required=True, help="How many rows to draw.")
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    default=0,
    show_default=True,
    help="The same seed gives the same rows.",
)
@click.option(
    "--out", type=PATH, required=True, help="A .csv, .tsv, .jsonl or .parquet file, or -."
)
@json_option
def command(network: Path, rows: int, seed: int, out: Path, as_json: bool) -> None:
    """Draw rows from a network file or a saved model."""
    from bayesfleet.formats import read_network
    from bayesfleet.rows import Batch, write_rows
    from bayesfleet.sampling import sample

    if as_json and str(out) == "-":
        raise InputError("--json and --out - cannot share standard output")
    refuse_overwriting(out, network)
    fitted = read_network(network)

    def batches() -> Iterator[Batch]:
        with progress("sampling", rows) as advance:
            for batch in sample(fitted, rows, seed, _BATCH_CELLS // len(fitted.model.variables)):
                yield batch
                advance(len(batch))

    write_rows(batches(), fitted.model, out)
    if as_json:
        print_json({"rows": rows})
    elif str(out) != "-":
        say(f"Wrote {rows:,} rows to {out}")
