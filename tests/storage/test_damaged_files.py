"""Whatever a file holds, `load` gives the model that was saved or one clear error."""

import hashlib
import io
import json
import struct
import tracemalloc
import zipfile

import numpy as np
import pytest
from scipy import sparse

import likely
from likely import InputError
from likely.selection import Curve
from likely.storage import FORMAT_VERSION

SCORES = np.linspace(0, 1, 50)
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def saved(tmp_path):
    """A file with every kind of value."""
    values = [
        np.float32(1),
        np.inf,
        {1: (2,)},
        {3},
        np.array([None]),
        sparse.csr_array(np.eye(2)),
        "a" * 5000,
    ]
    likely.save(Curve("k", SCORES, SCORES, "loss", values), tmp_path / "curve.likely")
    return tmp_path / "curve.likely"


def unpacked(path):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    return json.loads(members.pop("manifest.json")), members


def write_zip(path, members, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def rewrite(path, change, *, mend_checksums):
    """Apply `change(manifest, members)` and write a valid zip again."""
    manifest, members = unpacked(path)
    change(manifest, members)
    if mend_checksums:
        contents = members | {"manifest.json": json.dumps(manifest["model"]).encode()}
        manifest["sha256"] = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    write_zip(path, {"manifest.json": json.dumps(manifest), **members})


def loaded_or_none(path):
    try:
        return likely.load(path)
    except InputError as error:
        assert "\n" not in str(error) and path.name in str(error)
        return None


def assert_refused_in_little_memory(path, cause):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=cause):
            likely.load(path)
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()


def test_a_file_cut_short_is_refused(saved):
    whole = saved.read_bytes()
    for length in [*range(0, len(whole), 37), len(whole) - 1]:
        saved.write_bytes(whole[:length])
        assert loaded_or_none(saved) is None


def test_a_changed_byte_is_refused_or_harmless(saved, rng):
    whole, refused = saved.read_bytes(), 0
    directory = whole.index(b"PK\x01\x02")
    changes = [(place, rng.integers(256)) for place in rng.integers(len(whole), size=400)]
    changes += [(directory + offset, byte) for offset in range(46) for byte in (1, 12, 14, 93, 255)]
    for place, byte in changes:
        saved.write_bytes(whole[:place] + bytes([byte]) + whole[place + 1 :])
        curve = loaded_or_none(saved)
        refused += curve is None
        assert curve is None or np.array_equal(curve.scores, SCORES)
    assert refused > len(changes) / 2


@pytest.mark.parametrize(
    "change",
    [
        lambda _, members: members.update({"0.npy": members["1.npy"]}),
        lambda _, members: members.pop("0.npy"),
        lambda manifest, _: manifest["model"]["state"].update(chosen=4),
        lambda manifest, _: manifest["model"]["state"].pop("scores"),
        lambda manifest, _: manifest.pop("sha256"),
    ],
    ids=["array", "member", "number", "attribute", "checksums"],
)
def test_an_edited_file_is_refused(saved, change):
    rewrite(saved, change, mend_checksums=False)
    with pytest.raises(InputError, match="damaged"):
        likely.load(saved)


def test_a_later_format_is_refused_with_both_versions(saved):
    write_zip(saved, {"manifest.json": json.dumps({"format": FORMAT_VERSION + 1, "anything": "else"})})
    with pytest.raises(InputError, match=rf"format {FORMAT_VERSION + 1}.*up to {FORMAT_VERSION}"):
        likely.load(saved)


@pytest.mark.parametrize("version", [0, -1, 0.5, 1.5, "1", None, float("nan")])
def test_a_format_that_never_was_is_refused(saved, version):
    rewrite(saved, lambda manifest, _: manifest.update(format=version), mend_checksums=True)
    with pytest.raises(InputError, match="damaged"):
        likely.load(saved)


@pytest.mark.parametrize("name", ["os.system", "subprocess.Popen", "selection.make_folds", "compute.Rows"])
def test_only_listed_classes_are_made(saved, name):
    rewrite(saved, lambda manifest, _: manifest["model"].update({"class": name}), mend_checksums=True)
    with pytest.raises(InputError, match="damaged"):
        likely.load(saved)


def test_a_pickled_array_is_not_unpickled(saved):
    np.save(buffer := io.BytesIO(), np.array([{}], object))
    rewrite(saved, lambda _, members: members.update({"0.npy": buffer.getvalue()}), mend_checksums=True)
    with pytest.raises(InputError, match="damaged"):
        likely.load(saved)


def places_in(node):
    """Every (container, key) of a JSON value."""
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places_in(node[key])


def test_a_wrong_type_anywhere_in_the_manifest_raises_nothing_else(saved):
    whole, outcomes = saved.read_bytes(), set()
    for place in range(len(list(places_in(unpacked(saved)[0]["model"])))):
        for wrong in None, -(10**30), "x", [[1]], {"kind": []}:

            def change(manifest, _, place=place, wrong=wrong):
                node, key = list(places_in(manifest["model"]))[place]
                node[key] = wrong

            saved.write_bytes(whole)
            rewrite(saved, change, mend_checksums=True)
            outcomes.add(loaded_or_none(saved) is None)
    assert outcomes == {True, False}


def test_a_garbled_array_header_raises_nothing_else(saved):
    whole, array = saved.read_bytes(), unpacked(saved)[1]["0.npy"]
    for place in range(72):
        for byte in b"'(9":
            garbled = {"0.npy": array[:place] + bytes([byte]) + array[place + 1 :]}
            saved.write_bytes(whole)
            rewrite(saved, lambda _, members, garbled=garbled: members.update(garbled), mend_checksums=True)
            curve = loaded_or_none(saved)
            assert curve is None or np.array_equal(curve.scores, SCORES)


@pytest.mark.parametrize("depth", [5_000, 100_000])
def test_deep_nesting_is_refused(saved, depth):
    model = "[" * depth + "]" * depth
    digest = hashlib.sha256(model.encode()).hexdigest()
    manifest = f'{{"format": 1, "sha256": {{"manifest.json": "{digest}"}}, "model": {model}}}'
    write_zip(saved, {"manifest.json": manifest})
    assert loaded_or_none(saved) is None


def with_stated_size(path, size):
    whole = bytearray(path.read_bytes())
    struct.pack_into("<I", whole, whole.index(b"PK\x01\x02") + 24, size)
    path.write_bytes(whole)


def test_a_small_file_that_unpacks_to_a_vast_one_is_refused(saved):
    with_stated_size(saved, 1 << 30)
    assert_refused_in_little_memory(saved, "unpacks to")


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_a_member_is_not_unpacked_past_its_stated_size(saved, method):
    write_zip(saved, {"manifest.json": bytes(20 << 20)}, method)
    with_stated_size(saved, 100)
    assert_refused_in_little_memory(saved, "damaged")


@pytest.mark.parametrize(
    "model",
    [
        [{"kind": "array", "member": "large.npy"}] * 100,
        {"kind": "scalar", "dtype": "V", "value": 100 << 20},
    ],
    ids=["one array many times", "a vast scalar"],
)
def test_a_few_bytes_cannot_ask_for_much_memory(saved, model):
    np.save(large := io.BytesIO(), np.zeros(100_000))

    def change(manifest, members):
        manifest["model"] = model
        members["large.npy"] = large.getvalue()

    rewrite(saved, change, mend_checksums=True)
    assert_refused_in_little_memory(saved, "damaged")
