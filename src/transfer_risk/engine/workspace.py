"""Turn users' data into datasets, paying once for each example."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import TypeVar

import numpy as np

from transfer_risk.core.cache import Cache
from transfer_risk.core.errors import InputError, log_warnings
from transfer_risk.core.settings import ColumnSettings, RememberedColumns, Settings
from transfer_risk.core.tally import Tally
from transfer_risk.core.wording import counted, some_of
from transfer_risk.data.classes import UNLABELLED, merged_classes, positions
from transfer_risk.data.headers import has_usual_role
from transfer_risk.data.names import default_name
from transfer_risk.encoders.cached import Extractor
from transfer_risk.encoders.encoder import Encoder
from transfer_risk.methods.model import Model
from transfer_risk.modalities.dataset import Dataset, Decoding, domains_of, split_by_domain
from transfer_risk.modalities.links import copy_numbers
from transfer_risk.modalities.reading import Data, modality_of, read_dataset, read_in_blocks
from transfer_risk.modalities.schema import as_stored, decide, with_schema
from transfer_risk.outcomes.registry import OUTCOMES
from transfer_risk.outcomes.results import Answer, Receipt, receipts_line

log = logging.getLogger(__name__)

A = TypeVar("A", bound=Answer)


def _receipt(data: Dataset) -> Receipt:
    table = next(iter(data.tables), {})
    return Receipt(
        name=data.name,
        kind=data.modality.name.removeprefix("a "),
        examples=len(data),
        labelled=int((data.labels >= 0).sum()),
        classes=len(data.outcome.names(data.classes)),
        columns=table.get("columns", []),
        label_column=data.title_of("label"),
        unused_columns=table.get("unused_columns", []),
        skipped=data.skipped,
    )


def _conflicts(data: Dataset) -> Iterator[str]:
    """Name identical examples that have different labels."""
    rows = np.flatnonzero(data.labels != UNLABELLED)
    copies = copy_numbers(data)
    rows = rows[np.lexsort((data.labels[rows], copies[rows]))]
    copies, labels = copies[rows], data.labels[rows]
    clashes = np.flatnonzero((copies[1:] == copies[:-1]) & (labels[1:] != labels[:-1]))
    if len(clashes):
        first, second = (
            f"{data.place_of(row)} ({data.classes[data.labels[row]]})"
            for row in rows[clashes[0] :][:2]
        )
        message = (
            f"{data.name} has {counted(len(clashes), 'identical pair')} with two labels, "
            f"such as {first} and {second}. Remove the wrong copies."
        )
        if len(clashes) > data.modality.most_conflicts * len(rows):
            raise InputError(message)
        yield message


def beyond_forecast(problem: str) -> list[str]:
    return [f"{problem} Its forecast does not hold for those."] * bool(problem)


class Workspace:
    """The settings and the cache of one command, with its `warnings` and what it has read."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.cache = Cache()
        self.extractor = Extractor(settings.features, self.cache)
        self.warnings: list[str] = []
        self.receipts: dict[str, Receipt] = {}

    def warn(self, *warnings: str) -> None:
        """Keep each new warning for the answer, and show it now, since the work may be long."""
        new = [warning for warning in dict.fromkeys(warnings) if warning not in self.warnings]
        self.warnings += new
        log_warnings(new)

    def signed(self, answer: A) -> A:
        """Return the answer with this command's warnings and receipts."""
        self.log_receipts()
        return replace(answer, warnings=list(self.warnings), read=list(self.receipts.values()))

    def note(self, data: Dataset) -> None:
        """Give this as the receipt of the set of its name."""
        self.receipts[data.name] = _receipt(data)

    def log_receipts(self) -> None:
        if self.receipts:  # a single image is labelled without one
            log.info("%s", receipts_line(self.receipts.values()))

    def _read(self, name: str, data: Data, columns: ColumnSettings, labelled: bool) -> Dataset:
        domain = read_dataset(name, data, columns, labelled)
        self.warn(*domain.warnings)
        return domain

    def read(
        self, name: str, data: Data, labelled: bool = True, like: Dataset | None = None
    ) -> Dataset:
        """A column that is an input of the table `like` is one here too, whatever its title."""
        columns = self.settings.columns
        if like is not None and like.modality.has_columns and not columns.inputs:
            special = [title for title in like.items.columns if has_usual_role(title)]
            if special:
                columns = columns.model_copy(update={"inputs": list(like.items.columns)})
        return self._read(name, data, columns, labelled)

    def read_pair(self, first: Data, second: Data) -> list[Dataset]:
        """Read two sets that are to be compared, without their labels."""
        one = self.read(default_name(first, "the first set"), first, labelled=False)
        other = self.read(default_name(second, "the second set"), second, labelled=False)
        return [one, one.modality.conform(other, one)]

    def _columns_for(self, model: Model) -> ColumnSettings:
        columns = self.settings.columns.model_copy(update={"outcome": model.outcome.name})
        if not (columns.path or columns.text or columns.label):
            columns = RememberedColumns.parse(columns.model_dump() | dict(model.columns))
        title = columns.domain or model.provenance.get("domain_column")
        columns = columns.model_copy(update={"domain": title})
        return modality_of(model.encoders).columns_for(model.encoders[0], columns)

    def read_for(self, model: Model, name: str, data: Data, labelled: bool = True) -> Dataset:
        """Read examples as the model's own were read."""
        domain = self.of_target(self._read(name, data, self._columns_for(model), labelled))
        return as_stored(domain, model.schema, self.settings.columns)

    def parts_for(self, model: Model, name: str, data: Data) -> Iterator[Dataset]:
        """Read unlabelled examples as `read_for` does, and a long table a part at a time."""
        if not modality_of(model.encoders).comes_in_blocks:
            yield self.read_for(model, name, data, labelled=False)
            return
        schema, refusals = None, list[InputError | None]()
        for part in read_in_blocks(name, data, self._columns_for(model)):
            self.warn(*part.warnings)
            try:
                ours = self.of_target(part)
                refusals.append(None)
            except InputError as error:  # the target's rows may be in another part
                ours = part.take(np.flatnonzero(domains_of(part)[0] < 0))
                refusals.append(InputError(str(error)))
            if len(ours):
                schema = schema or as_stored(ours, model.schema, self.settings.columns).schema
                yield with_schema(ours, schema)
        if refusals[0] and all(refusals):
            raise refusals[0]

    def of_target(self, domain: Dataset) -> Dataset:
        """Leave out the rows of other domains, if the table names any."""
        if self.settings.columns.target_domain is None or "domain" not in domain.about:
            return domain
        named = {"domain": self.settings.columns.domain or domain.title_of("domain")}
        is_ours, _ = split_by_domain(domain, self.settings.columns.model_copy(update=named))
        return domain.take(np.flatnonzero(is_ours))

    def other_domains(self, model: Model, data: Dataset, tally: Tally) -> tuple[np.ndarray, str]:
        """Mark the rows of domains that the model is not for, and say so if there were any."""
        ours = model.provenance.get("target_domain")
        if ours is None or "domain" not in data.about or self.settings.columns.target_domain:
            return np.zeros(len(data), bool), ""
        places, names = domains_of(data)
        [own] = positions([ours], names)
        marks, others = ~np.isin(places, [own, -1]), tally.firsts.setdefault("domains", set())
        others.update(name for place, name in enumerate(names) if place != own)
        count = tally.add("of other domains", marks.sum())
        problem = (
            f"The model is for the {model.provenance['domain_column']} {ours!r}, and {data.name} "
            f"has {counted(count, 'row')} of {some_of(sorted(others), 3)}."
        )
        return marks, problem * bool(count)

    def rows_of_its_domain(self, model: Model, data: Dataset) -> np.ndarray:
        """Return the rows to judge a model on. A set with none of its domain is meant as it is."""
        marks, problem = self.other_domains(model, data, Tally())
        if marks.all() or not marks.any():
            self.warn(*beyond_forecast(problem))
            return np.arange(len(data))
        self.warn(f"{problem} They are left out. To use one of those, give --target-domain.")
        return np.flatnonzero(~marks)

    def _noted(self, data: Dataset) -> Dataset:
        self.warn(*data.warnings)
        self.receipts.setdefault(data.name, _receipt(data))
        return data

    def load(self, domains: Sequence[Dataset]) -> list[Dataset]:
        """Decode everything before any long work, so that one error lists every bad file."""
        domains, warnings = decide(domains, self.settings.columns)
        self.warn(*warnings)
        outcome = OUTCOMES[domains[0].schema.outcome]

        @cache
        def encoders() -> tuple[Encoder, ...]:
            found = domains[0].modality.encoders(self.settings, domains)
            self.warn(*found[0].warnings)
            return found

        decoding = Decoding(self.settings, self.extractor, outcome, encoders, self.warn)
        loaded = []
        failures = []
        for domain in domains:
            try:
                self.warn(*merged_classes(domain.name, domain.label_texts, self.settings.class_map))
                loaded.append(self._noted(domain.decoded(decoding)))
                self.warn(*_conflicts(loaded[-1]))
            except InputError as error:
                failures.append(str(error))
        if failures:
            raise InputError("\n".join(dict.fromkeys(failures)))
        return loaded

    def load_for(self, model: Model, domain: Dataset) -> Dataset:
        """Decode the examples as the model's own were."""
        return self._noted(self.decoded_for(model, domain, Tally()))

    def decoded_for(self, model: Model, domain: Dataset, tally: Tally) -> Dataset:
        """Its warnings are left to the caller, since a later block may change them."""
        modality = modality_of(model.encoders)
        domain = modality.conform_to(domain, model.encoders[0])
        if domain.modality is not modality:
            raise InputError(
                f"{domain.name} holds {domain.modality.name}, but the model takes "
                f"{modality.name}. Give one kind of data."
            )
        own = model.outcome, lambda: model.encoders, self.warn, model.reader, tally
        return domain.decoded(Decoding(self.settings, self.extractor, *own))
