"""The exact model, counted in one process."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime

from bayesfleet.counting import Counter
from bayesfleet.errors import InputError
from bayesfleet.formats import ModelSource, load_model
from bayesfleet.model import CountedFile, FittedModel, Model, Tally
from bayesfleet.network import Network
from bayesfleet.rows import Batch, Source, read_batches, resume
from bayesfleet.rows.bad_rows import OnBad
from bayesfleet.rows.sources import file_name

# The record under which rows are kept that no path stands for any more.
_NO_PATH = ""


def fit(model: ModelSource, *sources: Source, on_bad: OnBad | None = None) -> Network:
    """Count files or tables (pandas, Polars, Arrow) against a model file or a loaded model.

    A bad row raises `InputError`, unless `on_bad` is there to be called with it.

    >>> from bayesfleet.model import Variable
    >>> coin = Model((Variable("coin", ("heads", "tails")),))
    >>> fit(coin, {"coin": ["heads", "heads", "tails"]}).query("coin").distribution
    {'heads': 0.6, 'tails': 0.4}
    """
    if not sources:
        raise InputError("give at least one file or table to fit")
    fitter = Fitter(load_model(model), on_bad=on_bad)
    for source in distinct(sources):
        fitter.add(source)
    return Network(fitter.fitted)


def distinct(sources: Sequence[Source]) -> list[Source]:
    """The sources, less any file that is named a second time, as overlapping patterns do."""
    first: dict[object, Source] = {}
    for position, source in enumerate(sources):
        first.setdefault(file_name(source) or position, source)
    return list(first.values())


class Fitter:
    """Adds up sources, with a record per file so that a later update counts only what is new.

    The total is always the sum of the records, so replacing a file subtracts nothing.
    `advance` is called with the size of each batch read.
    """

    def __init__(
        self,
        start: Model | FittedModel,
        *,
        on_bad: OnBad | None = None,
        advance: Callable[[int], None] = lambda _: None,
    ) -> None:
        self._model = start if isinstance(start, Model) else start.model
        self._on_bad, self._advance = on_bad, advance
        self._counter = Counter(self._model)
        self._nothing = Tally.empty(self._model.layout.size)
        self._earlier = () if isinstance(start, Model) else _records_of(start)
        self._records = {file.path: file for file in self._earlier}

    @property
    def fitted(self) -> FittedModel:
        files = tuple(self._records.values())
        total = sum((file.tally or self._nothing for file in files), self._nothing)
        return FittedModel.from_tally(self._model, total, files if self._has_paths else ())

    @property
    def _has_paths(self) -> bool:
        return any(path != _NO_PATH for path in self._records)

    def add(
        self, source: Source, mode: resume.Mode = None, *, batches: Iterable[Batch] | None = None
    ) -> int:
        """Count the source's new rows, and return how many they are. On an error, none are.

        `batches` are the source's rows, if they have been read already.
        """
        batches = self._read(source) if batches is None else batches
        path = file_name(source)
        if path is None:
            tally = sum(map(self._counter.tally, batches), self._nothing)
            self._keep_without_path(tally)
            return tally.rows

        # One pass: the parts between the lengths of known files are tallied apart, as any of
        # those lengths may turn out to be where the new rows start.
        marks = {file.rows for file in self._earlier}
        parts: list[tuple[int, Tally]] = []

        def counting() -> Iterator[Batch]:
            for start, batch in resume.cut_at(batches, marks):
                first, tally = (
                    (start, self._nothing) if start in marks or not parts else parts.pop()
                )
                parts.append((first, tally + self._counter.tally(batch)))
                yield batch

        plan = resume.plan(counting(), path, self._earlier, self._model, mode)
        new = sum((tally for first, tally in parts if first >= plan.skip), self._nothing)
        previous = self._records.pop(plan.moved_from or path, None)
        before = previous.tally if previous and previous.tally else self._nothing
        if plan.restart and mode == "as-new":
            self._keep_without_path(before)
        whole = new if plan.restart else before + new
        self._records[path] = CountedFile(path, plan.rows, plan.whole_digest, whole)
        return new.rows

    def _read(self, source: Source) -> Iterable[Batch]:
        now = datetime.now(UTC).timestamp()
        for batch in read_batches(source, self._model, now=now, on_bad=self._on_bad):
            yield batch
            self._advance(len(batch))

    def _keep_without_path(self, tally: Tally) -> None:
        if (kept := self._records.get(_NO_PATH)) and kept.tally:
            tally = kept.tally + tally
        self._records[_NO_PATH] = CountedFile(_NO_PATH, 0, b"", tally)


def _records_of(fitted: FittedModel) -> tuple[CountedFile, ...]:
    if fitted.tally is None:
        raise InputError("only a saved .json model has counts to add to")
    if fitted.accuracy is not None:
        raise InputError("its counts are approximate; export the model again with --exact")
    if not fitted.files:
        return (CountedFile(_NO_PATH, 0, b"", fitted.tally),)
    if sum(file.tally.rows for file in fitted.files if file.tally) != fitted.tally.rows:
        raise InputError("its record of files does not add up to its counts")
    return fitted.files
