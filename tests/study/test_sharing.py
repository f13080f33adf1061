import shutil
import subprocess
from contextlib import suppress

import pytest
import requests

from tests.support import commit, contents, free_port, repro, run, set_params, wait_for


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    """The address of a real S3 server on loopback, with a bucket named results."""
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS is not installed")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    ports = {name: free_port() for name in ("master", "volume", "filer", "s3")}
    (tmp_path / "s3").mkdir()
    (tmp_path / "s3.json").write_text(
        '{"identities": [{"name": "anonymous", "actions": ["Admin"]}, {"name": "test", "actions": '
        '["Admin"], "credentials": [{"accessKey": "test", "secretKey": "test"}]}]}'
    )
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "test")
    command = ["weed", "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-dir=s3"]
    command += ["-s3.config=s3.json", "-master.volumeSizeLimitMB=64", "-volume.max=40"]
    command += ["-master.telemetry=false", "-s3.port.iceberg=0"]
    for name, port in ports.items():
        command += [f"-{name}.port={port}", f"-{name}.port.grpc={free_port()}"]
    address = f"http://127.0.0.1:{ports['s3']}"

    def create():
        assert server.poll() is None
        with suppress(requests.RequestException):
            return requests.put(f"{address}/results", timeout=20).ok

    with subprocess.Popen(command, cwd=tmp_path) as server:
        try:
            wait_for(create)
            yield address
        finally:
            server.kill()


@pytest.mark.parametrize(
    ("either", "remote"), [("checkout", "folder"), ("study", "s3")], indirect=["either"]
)
def test_a_second_clone_pulls_and_recomputes_nothing(either, remote, tmp_path, request):
    place = "s3://results/study" if remote == "s3" else tmp_path / "remote"
    run(either, "dvc", "remote", "add", "--default", "shared", place)
    if remote == "s3":
        address = request.getfixturevalue("bucket")
        run(either, "dvc", "remote", "modify", "shared", "endpointurl", address)
    commit(either)
    run(either, "dvc", "push")
    run(tmp_path, "git", "clone", either, "clone")
    run(tmp_path / "clone", "dvc", "pull")
    assert repro(tmp_path / "clone") == set()
    assert contents(tmp_path / "clone/artifacts") == contents(either / "artifacts")


def test_an_older_commit_restores_its_artifacts(study):
    before = contents(study / "artifacts")
    set_params(study, transfer={"learning_rate": 0.01})
    repro(study, "transfer")
    commit(study)
    assert contents(study / "artifacts") != before
    run(study, "git", "checkout", "HEAD~1")
    run(study, "dvc", "checkout")
    assert contents(study / "artifacts") == before
