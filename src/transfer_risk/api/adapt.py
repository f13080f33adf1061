"""The viability of domain adaptation, from folders or features."""

from transfer_risk.adaptation.viability import Viability, viability
from transfer_risk.data.input_transports import fit_transport
from transfer_risk.data.names import default_name
from transfer_risk.engine.inputs import Data
from transfer_risk.engine.workspace import Workspace, open_domain
from transfer_risk.errors import InputError
from transfer_risk.settings import Settings, SettingsLike


def adapt(source: Data, target: Data, *, settings: SettingsLike = None) -> Viability:
    """Say whether a transport brings the target as near the source as one domain is to itself.

    Labels are not used. For images, the input transports in the settings are tried too.
    """
    theirs = open_domain(default_name(source, "the source"), None, source)
    ours = open_domain(default_name(target, "the target"), None, target)
    if bool(theirs.listings) != bool(ours.listings):
        raise InputError("Give the source and the target both as images, or both as features.")
    workspace, moved = Workspace(Settings.of(settings)), {}
    workspace.decode([theirs, ours])
    for name in workspace.settings.input_transports if ours.listings else ():
        transport = fit_transport(name, workspace.pixels(ours), workspace.pixels(theirs))
        moved[name] = workspace.extract(ours, workspace.backbone_for(ours), None, transport)[0]
    return viability(workspace.examples(theirs).features, workspace.examples(ours).features, moved)
