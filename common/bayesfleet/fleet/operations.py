"""What an operator may decide: about one site, and about the model."""

from collections.abc import Iterable
from dataclasses import replace

from bayesfleet.errors import InputError
from bayesfleet.fleet.coordinator import Coordinator
from bayesfleet.fleet.ledger import Mark
from bayesfleet.fleet.record import SiteRecord, Standing
from bayesfleet.fleet.terms import Terms
from bayesfleet.model import Model
from bayesfleet.model.change import check_change
from bayesfleet.protocols.settings import Settings


def release(coordinator: Coordinator, name: str, *, keep_old_counts: bool) -> None:
    """Let a held worker in. The caller then ends its stream, so that it is greeted anew."""
    roster, record = coordinator.roster, _record(coordinator, name)
    if name not in coordinator.links or not coordinator.links[name].held:
        raise InputError(f"no worker is being held for site {name!r}")
    if keep_old_counts:
        names = (f"{name} (earlier {number})" for number in range(1, len(roster) + 2))
        earlier = next(candidate for candidate in names if candidate not in roster)
        roster.touch(replace(record, name=earlier, standing=Standing.RETIRED))
        record = SiteRecord.new(name, coordinator.terms.model.layout.size, record.heard)
        record.standing = Standing.ACTIVE
    record.mark = Mark()
    roster.touch(record)
    roster.bind()


def retire(coordinator: Coordinator, name: str) -> None:
    """Keep a dead site's counts and bounds, and stop naming it in answers."""
    record = _departed(coordinator, name)
    if record.standing == Standing.ACTIVE:
        record.standing = Standing.RETIRED
    coordinator.roster.touch(record)


def remove(coordinator: Coordinator, name: str) -> None:
    _departed(coordinator, name)
    coordinator.roster.remove(name)


def restart(
    stored: Terms, records: Iterable[SiteRecord], declared: Model, settings: Settings
) -> Coordinator:
    """Go on from stored state, under a model file and settings that may have changed."""
    model = declared
    if stored.declared_parents is not None and declared.parents == stored.declared_parents:
        model = declared.with_parents(stored.model.parents)
    check_change(stored.model, model)
    terms = Terms(model, replace(settings, seed=stored.settings.seed), stored.version)
    if model is not declared:
        terms = replace(terms, declared_parents=declared.parents)
    if (terms.digest, terms.settings) != (stored.digest, stored.settings):
        terms = replace(terms, version=stored.version + 1)
    coordinator = Coordinator(terms, records)
    for record in coordinator.roster.values():
        record.carry_over(stored.model, model)
    return coordinator


def _record(coordinator: Coordinator, name: str) -> SiteRecord:
    if name not in coordinator.roster:
        raise InputError(f"there is no site {name!r}; see `bayesfleet status`")
    return coordinator.roster[name]


def _departed(coordinator: Coordinator, name: str) -> SiteRecord:
    record = _record(coordinator, name)
    if name in coordinator.links:
        raise InputError(f"site {name!r} is connected; stop its worker first")
    coordinator.end_conversation(name)
    return record
