"""The coordinator's state on disk."""

import json
import shutil
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from bayesfleet.errors import InputError, StateError
from bayesfleet.fleet.coordinator import Save
from bayesfleet.fleet.ledger import Mark
from bayesfleet.fleet.record import SiteRecord, Standing
from bayesfleet.fleet.terms import Terms
from bayesfleet.formats.definition import from_json
from bayesfleet.protocols.estimate import Estimate
from bayesfleet.protocols.settings import Settings
from bayesfleet_services.runtime.database import Database
from bayesfleet_services.runtime.entries import Entry


class Store:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._stored_terms: Terms | None = None

    def load(self) -> tuple[Terms | None, list[SiteRecord]]:
        entry = self._database.get("terms")
        records = [_record(name, fields) for name, fields in self._database.all("site").items()]
        if entry is None:
            if records:
                raise StateError(f"{self._database.path} has lost its model; restore a backup")
            return None, []
        declared = json.loads(entry["declared_parents"])
        parents = declared and {child: tuple(names) for child, names in declared.items()}
        settings = Settings(**entry["settings"])
        return Terms(from_json(entry["model"]), settings, entry["version"], parents), records

    def write(self, save: Save) -> None:
        terms = save.terms
        with self._database.transaction():
            if terms is not self._stored_terms:
                entry = {
                    "model": terms.definition,
                    "settings": asdict(terms.settings),
                    "version": terms.version,
                    "declared_parents": json.dumps(terms.declared_parents),
                }
                self._database.put("terms", "", entry)
            for name, record in save.records.items():
                self._database.put("site", name, None if record is None else _entry(record))
        self._stored_terms = terms


def restore(backup: Path, folder: Path) -> list[SiteRecord]:
    """Start a state folder from a backup, once every entry of it has been read."""
    if not backup.is_file():
        raise InputError(f"there is no file {backup}")
    if folder.exists() and any(entry.name != "lost+found" for entry in folder.iterdir()):
        raise InputError(f"{folder} is not empty; restore into a new folder, or move this one away")
    trial = folder / "restoring"
    trial.mkdir(mode=0o700, parents=True)
    try:
        copy = Path(shutil.copyfile(backup, trial / "coordinator.sqlite"))
        copy.chmod(0o600)
        with closing(Database(trial, "coordinator")) as database:
            _, records = Store(database).load()
        copy.rename(folder / copy.name)
    except StateError as error:
        raise InputError(str(error).replace(str(copy), str(backup))) from None
    finally:
        shutil.rmtree(trial)
    return records


def _entry(record: SiteRecord) -> Entry:
    entry = {**vars(record), "estimate": vars(record.estimate)}
    if record.estimate.counts is record.snapshot.counts and record.estimate.is_exact:
        entry["estimate"] = None
    del entry["name"]
    return entry


def _record(name: str, entry: Entry) -> SiteRecord:
    fields = entry["estimate"]
    estimate = Estimate(**fields) if fields else Estimate.exactly(entry["snapshot"].counts)
    typed = {
        "estimate": estimate,
        "mark": Mark(*entry["mark"]),
        "standing": Standing(entry["standing"]),
    }
    return SiteRecord(name, **{**entry, **typed})
