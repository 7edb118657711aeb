"""Fetching from a hub on loopback that first serves a model, and then refuses."""

import hashlib
import json
import os
import re
import subprocess
import sys

import pytest

from countlens.models.local import fetch as fetching
from countlens.study.loading import load_config
from tests.server import Reply, serve

COMMIT = "a" * 40
FILES = {"config.json": b"{}", "pytorch_model-1.bin": b"one", "pytorch_model-2.bin": b"two"}
FETCH = """
from countlens.models.local.fetch import fetch_model
from countlens.models.specs import ModelSource
print(fetch_model("mine", ModelSource(checkpoint="org/name")).revision)
"""


@pytest.mark.slow
def test_the_cache_serves_when_the_hub_refuses_and_only_if_it_is_whole(tmp_path):
    def fetch(cache="cache", offline="0"):
        """In a process of its own, since the library reads its address as it is imported."""
        hub = {"HF_ENDPOINT": server.url, "HF_HOME": str(tmp_path / cache), "HF_HUB_OFFLINE": offline}
        done = subprocess.run([sys.executable, "-c", FETCH], env=os.environ | hub, capture_output=True, text=True)
        return done.stdout.strip() or done.stderr.partition("InputError: ")[2]

    tree = []
    for name, data in FILES.items():
        tree.append({"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()})
    with serve() as server:
        for revision in ("main", COMMIT):
            server.add(f"/api/models/org/name/tree/{revision}", json.dumps(tree).encode())
        for path in ("", "/revision/main", f"/revision/{COMMIT}"):
            server.add(f"/api/models/org/name{path}", json.dumps({"id": "org/name", "sha": COMMIT}).encode())
        for entry in tree:
            headers = {"X-Repo-Commit": COMMIT, "ETag": entry["oid"]}
            server.add(f"/org/name/resolve/{COMMIT}/{entry['path']}", Reply(FILES[entry["path"]], headers=headers))
        assert fetch() == COMMIT
        for path in server.routes:
            server.add(path, Reply(status=403, headers={"X-Error-Message": "This token can't read gated repositories"}))
        assert fetch() == COMMIT
        assert "can't read gated repositories" in fetch("empty")
        next(tmp_path.glob("cache/hub/*/snapshots/*/pytorch_model-2.bin")).unlink()
        assert "pytorch_model-2.bin" in fetch(offline="1")


def test_code_that_the_catalog_trusts_is_fetched_at_a_fixed_commit(tmp_path, monkeypatch):
    def download(checkpoint, revision, ignore_patterns):
        (snapshot := tmp_path / (revision or "newest")).mkdir()
        for name, data in FILES.items():
            (snapshot / name).write_bytes(data)
        return snapshot

    monkeypatch.setattr(fetching, "snapshot_download", download)
    monkeypatch.setattr(fetching, "_list_files", lambda source: [])
    trusted = [entry.source for entry in load_config({}).catalog.values() if entry.trust_remote_code]
    for source in trusted:
        assert re.fullmatch("[0-9a-f]{40}", fetching.fetch_model("m", source).revision)
    assert fetching.fetch_model("m", trusted[0].model_copy(update={"revision": COMMIT})).revision == COMMIT
