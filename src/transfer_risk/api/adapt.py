"""The viability of domain adaptation, from folders or features."""

from transfer_risk.core.settings import Settings, SettingsLike
from transfer_risk.engine.workspace import Workspace
from transfer_risk.modalities.images.transports import fit_transport
from transfer_risk.modalities.reading import Data
from transfer_risk.paper.interface import Viability, viability


def adapt(source: Data, target: Data, *, settings: SettingsLike = None) -> Viability:
    """Say whether a transport brings the target as near the source as one domain is to itself.

    Labels are not used. For images, the input transports in the settings are tried too.
    """
    chosen = Settings.of(settings)
    workspace = Workspace(chosen)
    sides = workspace.read_pair(source, target)
    theirs, ours = workspace.load(sides)
    encoder = ours.modality.paper_encoder(chosen, sides)
    moved = {}
    for name in chosen.input_transports if ours.modality.has_pixels else ():
        moved[name] = ours.features(encoder, fit_transport(name, ours.pixels, theirs.pixels))
    found = viability(theirs.features(encoder), ours.features(encoder), moved)
    workspace.log_receipts()
    return found
