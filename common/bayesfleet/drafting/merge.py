"""One model file from drafts made separately, for sites that cannot pool their rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from bayesfleet.drafting import spellings
from bayesfleet.drafting.cuts import pooled_cuts
from bayesfleet.drafting.decisions import Decision, other_name, spelling_notes
from bayesfleet.drafting.draft import kept_variables
from bayesfleet.drafting.writing import Draft
from bayesfleet.errors import InputError
from bayesfleet.files import AnyPath
from bayesfleet.formats import load_model
from bayesfleet.model import Dirichlet, Expert, Model, Variable
from bayesfleet.model.definition import naive_bayes
from bayesfleet.model.matching import as_number, fold, listing

Setting = TypeVar("Setting")


def merge(files: Sequence[AnyPath]) -> Draft:
    """A model that fits whatever rows any of the drafts fits."""
    drafts = {str(file): load_model(file) for file in files}
    names = _common_names(list(drafts.values()))
    by_name: dict[str, dict[str, Variable]] = {}
    for source, model in drafts.items():
        for variable in model.variables:
            by_name.setdefault(names[variable.name], {})[source] = variable
    missing = tuple(dict.fromkeys(text for model in drafts.values() for text in model.missing))
    decisions = [_merged(name, each, list(drafts), missing) for name, each in by_name.items()]

    class_name = _agreed(drafts, "`class`", lambda model: names.get(model.class_name or ""))
    prior = _agreed(drafts, "`prior`", lambda model: model.prior != Dirichlet() and model.prior)
    if isinstance(prior, Expert):
        raise InputError("an expert network is tied to one list of states; add it after merging")
    parents = _agreed(drafts, "`parents`", lambda model: _own_arcs(model, names)) or {}
    needed = {class_name, *parents, *(name for each in parents.values() for name in each)}
    for decision in decisions:
        if decision.variable is None and decision.name in needed:
            raise InputError(f"the graph needs {decision.name!r}, but {decision.notes[0]}")
    model = Model(
        kept_variables(decisions),
        parents,
        class_name,
        prior or Dirichlet(),
        missing,
        _agreed(drafts, "`weight`", lambda model: model.weight_column),
        _agreed(drafts, "`forget`", lambda model: model.forget),
    )
    if class_name is not None and not parents:
        model = replace(model, parents=naive_bayes(model.names, class_name))
    return Draft(model, decisions, f"Merged from {listing(list(drafts))}.")


def _unified(lists: Sequence[Sequence[str]]) -> list[list[str]]:
    """Groups of spellings across lists. What any one list keeps apart stays apart."""
    sets = [set(texts) for texts in lists]
    groups = []
    for group in spellings.variants(dict.fromkeys(text for texts in lists for text in texts)):
        kept_apart = any(len(texts.intersection(group)) > 1 for texts in sets)
        groups += [[text] for text in group] if kept_apart else [group]
    return groups


def _common_names(models: Sequence[Model]) -> dict[str, str]:
    groups = _unified([model.names for model in models])
    return {name: group[0] for group in groups for name in group}


def _agreed(
    drafts: Mapping[str, Model], what: str, setting: Callable[[Model], Setting]
) -> Setting | None:
    """The setting of the drafts that have one."""
    given = [(source, value) for source, model in drafts.items() if (value := setting(model))]
    for source, value in given:
        if value != given[0][1]:
            raise InputError(f"{given[0][0]} and {source} differ in {what}; make them agree")
    return given[0][1] if given else None


def _own_arcs(model: Model, names: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    """The arcs, unless they only follow from the class."""
    arcs = {child: parents for child, parents in model.parents.items() if parents}
    if model.class_name is not None and arcs == naive_bayes(model.names, model.class_name):
        return {}
    return {names[child]: tuple(names[parent] for parent in arcs[child]) for child in arcs}


def _merged(
    name: str, found: Mapping[str, Variable], sources: Sequence[str], missing: Sequence[str]
) -> Decision:
    if lacking := [source for source in sources if source not in found]:
        return Decision(name, None, [f"it is not in {listing(lacking)}"])
    if any(variable.cuts is not None for variable in found.values()):
        return _merged_bins(name, found, missing)
    lists = [each.states[:-1] if each.has_other else each.states for each in found.values()]
    groups = _unified(lists)
    states = [group[0] for group in groups]
    # An order that someone chose, such as low, mid, high, is kept.
    if all(list(each) == spellings.in_order(each) for each in lists):
        states = spellings.in_order(states)
    notes = list(spelling_notes(groups))
    for source, listed in zip(found, map(set, lists), strict=True):
        if unseen := [group[0] for group in groups if listed.isdisjoint(group)]:
            notes.append(f"{source!r} does not list {listing(unseen)}.")
    others = [each.states[-1] for each in found.values() if each.has_other]
    if others:
        states.append(other_name(states, others[0]))
    return Decision(name, Variable(name, tuple(states), has_other=bool(others)), notes)


def _merged_bins(name: str, found: Mapping[str, Variable], missing: Sequence[str]) -> Decision:
    """A site that saw only a few numbers listed them as states. Those become cuts too."""
    markers = set(map(fold, missing))
    each_site: list[Sequence[float]] = []
    for source, variable in found.items():
        if variable.cuts is not None:
            each_site.append(variable.cuts)
            continue
        numbers = [as_number(state) for state in variable.states if fold(state) not in markers]
        if None in numbers:
            return Decision(name, None, [f"it holds words in {source!r} and numbers elsewhere"])
        each_site.append(sorted(float(number or 0) for number in numbers)[1:])
    bins = max(len(variable.states) for variable in found.values() if variable.cuts is not None)
    differ = len(set(map(tuple, each_site))) > 1
    notes = ["The drafts' cuts differ. These are evenly spaced among them."] if differ else []
    return Decision(name, Variable.binned(name, pooled_cuts(each_site, bins)), notes)
