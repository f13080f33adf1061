"""Turn users' data into datasets, paying once for each example."""

from collections.abc import Sequence

from transfer_risk.core.cache import Cache
from transfer_risk.core.errors import InputError
from transfer_risk.core.settings import Settings
from transfer_risk.data.classes import report_merged_classes
from transfer_risk.data.names import default_name
from transfer_risk.encoders.cached import Extractor
from transfer_risk.engine.dataset import Dataset
from transfer_risk.methods.model import Model
from transfer_risk.modalities.domain import Domain
from transfer_risk.modalities.reading import Data, read_domain
from transfer_risk.outcomes.classes import CLASSES
from transfer_risk.outcomes.outcome import Outcome


class Workspace:
    """The settings and the cache of one command."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.cache = Cache()
        self.extractor = Extractor(settings.features, self.cache)

    def read(self, name: str, data: Data, labelled: bool = True) -> Domain:
        return read_domain(name, data, self.settings.columns, labelled)

    def read_pair(self, first: Data, second: Data) -> list[Domain]:
        """Read two sets that are to be compared, without their labels."""
        one = self.read(default_name(first, "the first set"), first, labelled=False)
        other = self.read(default_name(second, "the second set"), second, labelled=False)
        return [one, one.modality.conform(other, one)]

    def _decode(
        self, domain: Domain, outcome: Outcome, size: int, white_level: int | None = None
    ) -> Dataset:
        resize = self.settings.resize.model_copy(update={"size": size})
        content = domain.modality.decode(domain, resize, self.cache, white_level)
        return Dataset(domain, content, self.extractor, outcome, self.settings.class_map)

    def load(self, domains: Sequence[Domain], outcome: Outcome = CLASSES) -> list[Dataset]:
        """Decode everything before any long work, so that one error lists every bad file."""
        loaded = []
        failures = []
        for domain in domains:
            try:
                report_merged_classes(domain.name, domain.labels, self.settings.class_map)
                loaded.append(self._decode(domain, outcome, self.settings.resize.size))
                if loaded[-1].classes:
                    loaded[-1].report_conflicts()
            except InputError as error:
                failures.append(str(error))
        if failures:
            raise InputError("\n".join(dict.fromkeys(failures)))
        return loaded

    def load_for(self, model: Model, domain: Domain) -> Dataset:
        """Decode the examples as the model's own were."""
        return self._decode(domain, model.outcome, model.size, model.white_level)
