import pandas as pd
import pytest

from countlens.analyses.losses import lost_images
from countlens.core.errors import InputError
from countlens.datasets.photos.bpc import balance, build_bpc, read_manifest
from countlens.datasets.photos.splits import drop_overlap
from countlens.datasets.specs import Benchmark
from tests.datasets.photos import patience, photo, read_back, sha256
from tests.server import Reply
from tests.workflow.studies import linked_photos
from tests.workflow.studies import photo as drawn

ONCE = patience(retries=0)


def build(output, cache, source, manifest, seed, max_loss, limits, images=None):
    keys = {"source": source, "manifest": manifest, "seed": seed, "max_loss": max_loss, "images": images}
    build_bpc(Benchmark(reader="pixmo-count", size=1000, **keys), limits, cache, output)


def links(server, numbers, **columns):
    urls = [f"{server.url}/{n}" for n in numbers]
    return pd.DataFrame({"image_url": urls, "image_sha256": [sha256(photo(n)) for n in numbers], **columns})


def test_the_authors_manifest(reference):
    samples = read_manifest(reference / "counting" / "bpc_manifest.csv.gz")
    assert samples["split"].value_counts().to_dict() == {"train": 2948, "validation": 474, "test": 471}
    kept, [note] = drop_overlap(samples)
    assert set(samples["id"]) - set(kept["id"]) == {"train-965", "train-2692"}
    assert "train-2692, train-965" in note


def test_the_recipe_goes_round_the_evaluation_classes():
    def split(name, rows):
        frame = pd.DataFrame(rows, columns=["label", "count"])
        ids = [f"{name}-{n}" for n in frame.index]
        return frame.assign(split=name, id=ids, image_sha256=ids)

    supply = {"people": 400, "cats": 200, "geese": 20, "kites": 50, "unseen": 50}
    train = split("train", [(k, count) for k, n in supply.items() for count in (0, 9, 10) for _ in range(n)])
    validation = split("validation", [("people", 2), ("cats", 1), ("kites", 10)])
    test = split("test", [("people", 9), ("geese", 10)])
    chosen = balance(train, validation, test, 42)
    assert chosen[chosen["split"] == "train"].value_counts(["count", "label"]).to_dict() == {
        (count, label): n for count in (0, 9) for label, n in {"people": 140, "cats": 140, "geese": 20}.items()
    }
    assert list(chosen["id"][600:]) == ["validation-0", "test-0"]
    assert chosen.equals(balance(train[::-1], validation, test, 42))
    assert set(chosen["id"]) != set(balance(train, validation, test, 43)["id"])


def test_losses_are_reported_or_stop_the_build(server, tmp_path):
    for split, numbers in {"train": [0, 1, 2, 3], "validation": [4], "test": [3, 5]}.items():
        table = links(server, numbers, label="m&ms", count=[n + 2 for n in numbers])
        server.add(f"/hub/data/{split}-00000-of-00001.parquet", table.to_parquet())
    for number in (0, 2, 3, 4, 5):
        server.add(f"/{number}", photo(number))
    output, cache = tmp_path / "bpc.parquet", tmp_path / "cache"
    with pytest.raises(InputError, match=r"Lost 1 of 6 .*max_loss.*lost_images\.csv"):
        build(output, cache, server.url + "/hub", None, 0, 0.1, ONCE)
    assert not output.exists()
    assert pd.read_csv(cache / "lost_images.csv")[["id", "reason"]].values.tolist() == [["train-1", "HTTP 404"]]

    server.requests.clear()
    build(output, cache, server.url + "/hub", None, 0, 0.4, ONCE)
    assert [path for path, _ in server.requests] == ["/1"]
    rows, stamp = read_back(output)
    assert [row["id"] for row in rows] == ["train-0", "train-2", "validation-0", "test-0", "test-1"]
    assert all(row["image"]["bytes"] == photo(row["count"] - 2) for row in rows)
    assert stamp["scored_split"] == "test"
    assert "train-3" in stamp["notes"][0]
    assert "2 train, 1 validation, 2 test" in stamp["notes"][1]
    assert "lacks 1 of its 6 images (16.7%), among them 0 of its 2 test images (0%)" in lost_images(output)


def test_a_manifest_needs_no_source(server, tmp_path):
    server.add("/0", photo(0))
    links(server, [0], label="NA", count=0, split="valid").to_csv(tmp_path / "mine.csv", index=False)
    build(tmp_path / "out.parquet", tmp_path, "unused", str(tmp_path / "mine.csv"), 0, 0, ONCE)
    [row], stamp = read_back(tmp_path / "out.parquet")
    assert (row["id"], row["label"], stamp["source"], stamp["notes"]) == ("validation-0", "NA", "mine.csv", [])


def test_the_build_stops_early_when_no_link_works(server, tmp_path):
    links(server, range(240), label="cats", count=2, split="test").to_csv(tmp_path / "mine.csv")
    with pytest.raises(InputError, match="None of 24 trial images"):
        build(tmp_path / "out.parquet", tmp_path, "unused", str(tmp_path / "mine.csv"), 0, 0.5, ONCE)
    assert len(server.requests) == 24


def manifest(server, folder):
    """16 training and 4 test images, all alive."""
    for number in range(20):
        server.add(f"/{number}", photo(number))
    links(server, range(20), label="cats", count=2, split=["train"] * 16 + ["test"] * 4).to_csv(folder / "m.csv")
    return folder / "out.parquet", folder, "unused", str(folder / "m.csv"), 0


def test_max_loss_holds_for_each_split(server, tmp_path):
    arguments = manifest(server, tmp_path)
    del server.routes["/18"], server.routes["/19"]
    with pytest.raises(InputError, match=r"2 of the 4 test images.*max_loss"):
        build(*arguments, 0.25, ONCE)
    build(*arguments, 0.5, ONCE)


def test_a_whole_split_is_never_lost(server, tmp_path):
    arguments = manifest(server, tmp_path)
    for number in range(16, 20):
        del server.routes[f"/{number}"]
    with pytest.raises(InputError, match="a whole split"):
        build(*arguments, 1, ONCE)


def test_a_transient_fault_stops_the_build_until_it_has_passed_or_is_accepted(server, tmp_path):
    arguments = manifest(server, tmp_path)
    server.add("/3", Reply(status=503), Reply(status=503), photo(3))
    with pytest.raises(InputError, match=r"HTTP 503: 1.*Run again to resume.*downloads\.accept_passing_faults"):
        build(*arguments, 0.25, ONCE)
    assert not arguments[0].exists()
    build(*arguments, 0.25, patience(retries=0, accept_passing_faults=True))
    assert len(read_back(arguments[0])[0]) == 19
    build(*arguments, 0.25, ONCE)
    assert len(read_back(arguments[0])[0]) == 20
    assert len(server.requests) == 22


def test_a_pause_asked_for_during_the_trial_holds_after_it(server, tmp_path):
    links(server, range(240), label="cats", count=2, split="test").to_csv(tmp_path / "m.csv")
    server.add("/0", photo(0))
    server.add("/10", Reply(status=429, headers={"Retry-After": 3600}))
    with pytest.raises(InputError, match="Run again to resume"):
        build(
            tmp_path / "out.parquet", tmp_path, "unused", str(tmp_path / "m.csv"), 0, 1, patience(workers=1, retries=0)
        )
    assert len(server.requests) == 2


def test_images_at_hand_are_found_by_their_hash_and_not_downloaded(server, tmp_path):
    manifest = linked_photos(server, tmp_path)["manifest"]
    (tmp_path / "mine/old").mkdir(parents=True)
    for index in (0, 15):
        (tmp_path / f"mine/old/any {index}.dat").write_bytes(drawn(2 + index % 4, index))
    build(tmp_path / "out.parquet", tmp_path / "cache", "", manifest, 0, 0, patience(), str(tmp_path / "mine"))
    assert len(read_back(tmp_path / "out.parquet")[0]) == 16 and server.times("/0.png") == server.times("/15.png") == []


def test_a_sample_is_of_the_test_split_and_downloads_nothing_else(server, tmp_path):
    links(server, range(4), label="cats", count=3, split=["train", "test", "test", "test"]).to_csv(tmp_path / "m.csv")
    for number in range(4):
        server.add(f"/{number}", photo(number))
    benchmark = Benchmark(reader="pixmo-count", source="", manifest=str(tmp_path / "m.csv"), size=4, sample=2)
    build_bpc(benchmark, ONCE, tmp_path / "cache", tmp_path / "bpc.parquet")
    rows, _ = read_back(tmp_path / "bpc.parquet")
    assert [row["split"] for row in rows] == ["test", "test"] and len(server.requests) == 2
