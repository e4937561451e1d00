"""Rerun the thesis's experiments. docs/thesis.md discusses the results.

python -m benchmarks.thesis [--quick] [--only rows zhang ...]
python -m benchmarks.thesis --rows 50000000 --seeds 5 --workers 2 4 6 8 10    # the thesis's sizes

Unless an experiment varies them: HEPAR2, 16 sites, ε = δ = 0.1, the uniform budget, and separate
parent counters.
"""

from benchmarks.experiments.batches import classification, errors, throughput
from benchmarks.experiments.messages import epsilon, father, fgm, rows, sites, zhang
from benchmarks.experiments.setting import Scale
from benchmarks.support import parser, print_table

EXPERIMENTS = (rows, zhang, fgm, epsilon, sites, father, errors, classification, throughput)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=[one.__name__ for one in EXPERIMENTS])
    arguments.add_argument("--rows", type=int, default=500_000, help="the most rows in a run")
    arguments.add_argument("--seeds", type=int, default=1, help="runs to average")
    arguments.add_argument("--batches", type=int, default=100, help="batches in a simulated run")
    arguments.add_argument("--workers", type=int, nargs="+", default=[2, 6], help="live fleets")
    given = arguments.parse_args()
    scale = Scale(given.rows, given.seeds, given.batches, tuple(given.workers))
    if given.quick:
        scale = Scale(5_000, 1, 20, (2,))
    for experiment in EXPERIMENTS:
        if not given.only or experiment.__name__ in given.only:
            print(f"{experiment.__name__}: {experiment.__doc__}\n")
            lines = experiment(scale)
            print_table(next(lines), lines)


if __name__ == "__main__":
    main()
