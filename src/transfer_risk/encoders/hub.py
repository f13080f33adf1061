"""Files of Hugging Face repositories, named as `hf:OWNER/NAME` or `hf:OWNER/NAME@REVISION`."""

import logging
import os
from pathlib import Path

from transfer_risk.core.cache import Cache
from transfer_risk.core.errors import InputError
from transfer_risk.core.storage import fingerprint
from transfer_risk.data.names import HUB_PREFIX

log = logging.getLogger(__name__)

# Never a pickle, and never code.
_TEXT_FILES = ["model.safetensors", "*_*/model.safetensors", "*.json", "*.txt", "*.model"]


def _split(origin: str) -> tuple[str, str | None]:
    repository, _, revision = origin.removeprefix(HUB_PREFIX).partition("@")
    return repository, revision or None


def _explain(origin: str, name: str, error: Exception) -> InputError:
    from huggingface_hub import constants, errors

    cause = (
        f"the download failed ({type(error).__name__}). Check the name and the network, or give "
        "a local safetensors file and its architecture"
    )
    if constants.HF_HUB_OFFLINE:
        cause = "it is not in the cache, and HF_HUB_OFFLINE is set. Unset that for one run"
    elif isinstance(error, errors.GatedRepoError):
        cause = "it is gated. Accept its terms on its page, then run `hf auth login`"
    elif isinstance(error, errors.RevisionNotFoundError):
        cause = "it has no such revision. Give a branch, tag or commit after the @"
    elif isinstance(error, errors.RepositoryNotFoundError):
        cause = "there is no such public model. Check the name, or run `hf auth login`"
    elif isinstance(error, errors.RemoteEntryNotFoundError):
        cause = (
            "it has no such file. Weights in .bin files are pickles, which are never loaded, and "
            "sharded weights are not supported: choose a model that has config.json and one "
            "model.safetensors"
        )
    return InputError(f"Could not get {name} of {origin} from Hugging Face: {cause}.")


def _cached_commit(repository: str, revision: str | None) -> str | None:
    """Return the commit of the files at hand, which a further one must come from too."""
    from huggingface_hub import try_to_load_from_cache

    names = "model.safetensors", "config.json"
    found = (try_to_load_from_cache(repository, name, revision=revision) for name in names)
    return next((Path(file).parent.name for file in found if isinstance(file, str)), None)


def hub_file(origin: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository, revision = _split(origin)
    try:
        # A cached copy wins: no network is needed, and results do not drift with the hub.
        cached = try_to_load_from_cache(repository, name, revision=revision)
        found = cached if isinstance(cached, str) else None
        revision = _cached_commit(repository, revision) or revision
        if not found and name.endswith(".safetensors"):
            size = hf_hub_download(repository, name, revision=revision, dry_run=True).file_size
            log.info(
                "Downloading %s (%d MB), which is needed only once.", repository, (size or 0) / 1e6
            )
        return Path(found or hf_hub_download(repository, name, revision=revision))
    except Exception as error:  # the client raises its HTTP library's types as well as its own
        raise _explain(origin, name, error) from None


def hub_text_folder(origin: str) -> Path:
    """Return a folder with the weights, the configuration and the tokeniser."""
    from huggingface_hub import snapshot_download

    folder = hub_file(origin, "model.safetensors").parent
    # The note lies in our own cache, since the hub's may be read-only.
    cache, key = Cache(), f"hub/{fingerprint(str(folder))}"
    has_files = any(folder.glob("**/tokenizer*"))  # a revision can be deleted
    if not (has_files and (cache.get(key) or not os.access(folder, os.W_OK))):
        try:
            snapshot_download(_split(origin)[0], revision=folder.name, allow_patterns=_TEXT_FILES)
        except Exception as error:
            if not has_files:
                raise _explain(origin, "the tokeniser", error) from None
        else:
            cache.store(key, True)
    return folder
