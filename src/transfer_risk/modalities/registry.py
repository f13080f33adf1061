"""The one list of modalities."""

from transfer_risk.encoders.encoder import Encoder
from transfer_risk.modalities.features import FEATURES
from transfer_risk.modalities.images.modality import IMAGES
from transfer_risk.modalities.modality import Modality
from transfer_risk.modalities.tables.modality import TABLES
from transfer_risk.modalities.text import TEXT

# An object in memory goes to the first that takes it.
MODALITIES: tuple[Modality, ...] = (TEXT, IMAGES, TABLES, FEATURES)


def modality_of(encoder: Encoder) -> Modality:
    """Return the kind of example that an encoder takes. Only image networks have many names."""
    by_architecture = {modality.architecture: modality for modality in MODALITIES}
    return by_architecture.get(encoder.backbone.architecture, IMAGES)
