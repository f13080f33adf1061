"""The viability of domain adaptation, from folders or features."""

from transfer_risk.adaptation.viability import Viability, viability
from transfer_risk.data.input_transports import fit_transport
from transfer_risk.data.names import default_name
from transfer_risk.data.reading import Data
from transfer_risk.engine.workspace import Workspace
from transfer_risk.errors import InputError
from transfer_risk.settings import Settings, SettingsLike


def adapt(source: Data, target: Data, *, settings: SettingsLike = None) -> Viability:
    """Say whether a transport brings the target as near the source as one domain is to itself.

    Labels are not used. For images, the input transports in the settings are tried too.
    """
    workspace, moved = Workspace(Settings.of(settings)), {}
    sides = [
        workspace.read(default_name(data, name), data, labelled=False)
        for name, data in (("the source", source), ("the target", target))
    ]
    if (kind := sides[0].kind) != sides[1].kind:
        raise InputError("Give the source and the target both as images, text or features.")
    theirs, ours = workspace.load(sides)
    paper = kind == "images" and not workspace.settings.plan.encoders
    encoder = workspace.paper_encoder if paper else workspace.encoders(kind)[0]
    for name in workspace.settings.input_transports if kind == "images" else ():
        moved[name] = ours.features(encoder, fit_transport(name, ours.pixels, theirs.pixels))
    return viability(theirs.features(encoder), ours.features(encoder), moved)
