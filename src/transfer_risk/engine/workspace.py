"""Turn users' data into datasets, paying once for each example."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import TypeVar

import numpy as np

from transfer_risk.core.cache import Cache
from transfer_risk.core.errors import InputError, log_warnings
from transfer_risk.core.settings import ColumnSettings, RememberedColumns, Settings
from transfer_risk.data.classes import merged_classes
from transfer_risk.data.headers import has_usual_role
from transfer_risk.data.names import default_name
from transfer_risk.encoders.cached import Extractor
from transfer_risk.encoders.encoder import Encoder
from transfer_risk.engine.dataset import Dataset
from transfer_risk.methods.model import Model
from transfer_risk.modalities.domain import Domain, split_by_domain
from transfer_risk.modalities.modality import Decoding
from transfer_risk.modalities.reading import Data, read_domain
from transfer_risk.outcomes.classes import CLASSES
from transfer_risk.outcomes.outcome import Outcome
from transfer_risk.outcomes.results import Answer, Receipt, receipts_line

log = logging.getLogger(__name__)

A = TypeVar("A", bound=Answer)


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

    def log_receipts(self) -> None:
        if self.receipts:  # a single image is labelled without one
            log.info("%s", receipts_line(self.receipts.values()))

    def _read(self, name: str, data: Data, columns: ColumnSettings, labelled: bool) -> Domain:
        domain = read_domain(name, data, columns, labelled)
        self.warn(*domain.warnings)
        return domain

    def read(
        self, name: str, data: Data, labelled: bool = True, like: Domain | None = None
    ) -> Domain:
        """A column that is an input of the table `like` is one here too, whatever its title."""
        columns = self.settings.columns
        if like is not None and like.modality.has_columns and not columns.inputs:
            special = [title for title in like.items.columns if has_usual_role(title)]
            if special:
                columns = columns.model_copy(update={"inputs": list(like.items.columns)})
        return self._read(name, data, columns, labelled)

    def read_pair(self, first: Data, second: Data) -> list[Domain]:
        """Read two sets that are to be compared, without their labels."""
        one = self.read(default_name(first, "the first set"), first, labelled=False)
        other = self.read(default_name(second, "the second set"), second, labelled=False)
        return [one, one.modality.conform(other, one)]

    def read_for(self, model: Model, name: str, data: Data, labelled: bool = True) -> Domain:
        """Read examples as the model's own were read."""
        columns = self.settings.columns.model_copy(update={"outcome": model.outcome.name})
        if not (columns.path or columns.text or columns.label or columns.id):
            columns = RememberedColumns.parse(columns.model_dump() | dict(model.columns))
        columns = model.modality.columns_for(model.encoders[0], columns)
        return self.of_target(self._read(name, data, columns, labelled))

    def of_target(self, domain: Domain) -> Domain:
        """Leave out the rows of other domains, if the table names any."""
        if self.settings.columns.target_domain is None or "domain" not in domain.about:
            return domain
        return domain.take(np.flatnonzero(split_by_domain(domain, self.settings.columns)[0]))

    def encoders(self, domains: Sequence[Domain]) -> Callable[[], tuple[Encoder, ...]]:
        """Return a function that finds these domains' encoders when it is first called."""

        @cache
        def find() -> tuple[Encoder, ...]:
            found = domains[0].modality.encoders(self.settings, domains)
            self.warn(*found[0].warnings)
            return found

        return find

    def _decode(self, domain: Domain, outcome: Outcome, decoding: Decoding) -> Dataset:
        content = domain.modality.decode(domain, decoding)
        self.warn(*content.warnings)
        data = Dataset(domain, content, outcome, self)
        self.receipts.setdefault(data.name, data.receipt())
        return data

    def load(
        self,
        domains: Sequence[Domain],
        outcome: Outcome = CLASSES,
        encoders: Callable[[], tuple[Encoder, ...]] | None = None,
    ) -> list[Dataset]:
        """Decode everything before any long work, so that one error lists every bad file."""
        encoders = encoders or self.encoders(domains)
        decoding = Decoding(self.settings.resize, self.cache, None, encoders)
        loaded = []
        failures = []
        for domain in domains:
            try:
                self.warn(*merged_classes(domain.name, domain.labels, self.settings.class_map))
                loaded.append(self._decode(domain, outcome, decoding))
                if loaded[-1].classes:
                    self.warn(*loaded[-1].conflicts())
            except InputError as error:
                failures.append(str(error))
        if failures:
            raise InputError("\n".join(dict.fromkeys(failures)))
        return loaded

    def load_like(
        self, whole: Dataset, part: Domain, encoders: Callable[[], tuple[Encoder, ...]]
    ) -> Dataset:
        """Decode some of a set's examples as all of them were."""
        decoding = Decoding(self.settings.resize, self.cache, whole.content.white_level, encoders)
        return self._decode(part, whole.outcome, decoding)

    def load_for(self, model: Model, domain: Domain) -> Dataset:
        """Decode the examples as the model's own were."""
        domain = model.modality.conform_to(domain, model.encoders[0])
        if domain.modality is not model.modality:
            raise InputError(
                f"{domain.name} holds {domain.modality.name}, but the model takes "
                f"{model.modality.name}. Give one kind of data."
            )
        resize = self.settings.resize.model_copy(update={"size": model.size})
        decoding = Decoding(resize, self.cache, model.white_level, lambda: model.encoders, False)
        return self._decode(domain, model.outcome, decoding)
