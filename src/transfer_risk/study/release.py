"""Make a study name the release that made it, in a way that holds on any machine."""

import base64
import hashlib
import io
import json
import zipfile
from importlib.metadata import distribution
from pathlib import Path

from transfer_risk.core.storage import write_bytes, write_text
from transfer_risk.study import LIBRARY, library_files, pipeline_folder

_NOTICE = "# The workflow installs this. It must be the release that made the results.\n"
_OURS = (
    "./vendor/transfer_risk-",
    "transfer-risk @ file:",
    "transfer-risk @ git+file:",
    "transfer-risk @ git+ADDRESS",
)


def _wheel() -> tuple[str, bytes]:
    """Pack the installed code. The same code gives the same bytes."""
    installed, pipeline = distribution("transfer-risk"), pipeline_folder()
    info = f"transfer_risk-{installed.version}.dist-info"
    files = {
        f"transfer_risk/{p.relative_to(LIBRARY).as_posix()}": p.read_bytes()
        for p in library_files()
    }
    for pattern in ("dvc.yaml", "params.yaml", "stages/*.py", "stages/templates/*.json"):
        for path in pipeline.glob(pattern):
            files[f"transfer_risk/_pipeline/{path.relative_to(pipeline).as_posix()}"] = (
                path.read_bytes()
            )
    for name in ("METADATA", "WHEEL", "entry_points.txt"):
        files[f"{info}/{name}"] = (installed.read_text(name) or "").encode()
    record = [f"{info}/RECORD,,"]
    for name, content in sorted(files.items()):
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        record.append(f"{name},sha256={digest},{len(content)}")
    files[f"{info}/RECORD"] = "\n".join(record).encode()
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in sorted(files.items()):
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return f"vendor/transfer_risk-{installed.version}-py3-none-any.whl", packed.getvalue()


def pin_release(study: Path) -> bool:
    """Write requirements.txt, and return whether anything changed.

    It names a Git commit if the release came from one, and otherwise a small wheel in the study.
    The bare name could fetch someone else's package. A line that the user wrote is kept.
    """
    file = study / "requirements.txt"
    before = file.read_text("utf-8") if file.exists() else _NOTICE + _OURS[0] + "\n"
    if not (old := next((line for line in before.splitlines() if line.startswith(_OURS)), None)):
        return False
    origin = json.loads(distribution("transfer-risk").read_text("direct_url.json") or "{}")
    changed = False
    if "vcs_info" in origin and not origin["url"].startswith("file:"):
        line = f"transfer-risk @ git+{origin['url']}@{origin['vcs_info']['commit_id']}"
    else:
        name, content = _wheel()
        line, wheel = f"./{name}", study / name
        if changed := not (wheel.exists() and wheel.read_bytes() == content):
            write_bytes(wheel, content)
    write_text(file, before.replace(old, line))
    return changed or old != line
