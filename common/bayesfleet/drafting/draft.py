"""A model file from data."""

from collections.abc import Callable, Sequence

from bayesfleet.drafting.decisions import Decision, decide
from bayesfleet.drafting.survey import survey
from bayesfleet.drafting.writing import Draft
from bayesfleet.errors import InputError
from bayesfleet.files import AnyPath
from bayesfleet.model import DEFAULT_MISSING, Model, Variable
from bayesfleet.model.definition import naive_bayes
from bayesfleet.model.matching import Matcher, listing


def draft(
    files: Sequence[AnyPath],
    class_name: str | None = None,
    *,
    bins: int | None = None,
    keep: Sequence[str] = (),
    drop: Sequence[str] = (),
    advance: Callable[[int], None] = lambda rows: None,
) -> Draft:
    """A model that fits every row of `files`. `keep` and `drop` overrule what is left out."""
    seen = survey(files, advance)
    sources = listing([str(file) for file in files])
    if not seen.rows:
        raise InputError(f"there are no rows in {sources}")
    names = [column.name for column in seen.columns]
    class_name = None if class_name is None else _column_named(class_name, names)
    kept, dropped = ({_column_named(name, names) for name in given} for given in (keep, drop))

    decisions = []
    for column in seen.columns:
        is_class, is_kept = column.name == class_name, column.name in kept
        if column.name in dropped:
            decision = Decision(column.name, None, ["it was dropped on request"])
        elif lacking := [str(file) for at, file in enumerate(files) if at not in column.files]:
            decision = Decision(column.name, None, [f"it is not in {listing(lacking)}"])
        else:
            decision = decide(column, seen.rows, bins, is_class=is_class, is_kept=is_kept)
        if decision.variable is None and (is_class or is_kept):
            raise InputError(f"column {column.name!r} cannot be used: {decision.notes[0]}")
        decisions.append(decision)

    variables = kept_variables(decisions)
    markers = sorted({marker for decision in decisions for marker in decision.markers})
    model = Model(
        variables,
        naive_bayes((each.name for each in variables), class_name) if class_name else {},
        class_name,
        missing=(*DEFAULT_MISSING, *markers),
    )
    return Draft(model, decisions, f"Drafted from {seen.rows:,} rows of {sources}.")


def kept_variables(decisions: Sequence[Decision]) -> tuple[Variable, ...]:
    if variables := tuple(each.variable for each in decisions if each.variable is not None):
        return variables
    reasons = "; ".join(f"{each.name!r}: {each.notes[0]}" for each in decisions[:5])
    raise InputError(f"every column was left out ({reasons})")


def _column_named(name: str, names: Sequence[str]) -> str:
    found = Matcher(names).find(name)
    if found is None:
        raise InputError(f"there is no column {name!r}; there are {listing(names)}")
    return names[found]
