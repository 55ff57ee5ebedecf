import functools
import hashlib
import http.server
import json
import shlex
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import zoo
from zoo.catalog.reference import get_reference
from zoo.cli.main import main
from zoo.config.retraining import build_retraining_command

EXPORTED = Path(__file__).parents[2] / "exported"
MODELS = json.loads((EXPORTED / "manifest.json").read_text())["models"]
VERSIONS = [
    pytest.param(name, entry, id=f"{name}@{entry['version']}")
    for name, entries in MODELS.items()
    for entry in entries
]


def files_under(folder):
    return sorted(path.name for path in Path(folder).rglob("*") if path.is_file())


@pytest.fixture(scope="module")
def published(forest_run, tmp_path_factory):
    registry = tmp_path_factory.mktemp("published") / "registry"
    arguments = ["--name", "ozone", "--registry", str(registry), "--terms", "CC BY 4.0."]
    assert main(["publish", str(forest_run), *arguments]) == 0
    return registry


@pytest.fixture
def registry(published, monkeypatch):
    monkeypatch.setenv("ZOO_CACHE", "cache")
    return shutil.copytree(published, Path("registry").absolute())


@pytest.fixture
def server(registry):
    """Serves the registry on loopback, and can cut the model file off."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def copyfile(self, source, target):
            site.asked.append(self.path)
            target.write(source.read(100 if site.cuts_off and "onnx" in self.path else -1))

        def log_message(self, *_):
            pass

    handler = functools.partial(Handler, directory=registry)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        site.address, site.asked, site.cuts_off = f"http://127.0.0.1:{site.server_port}", [], False
        threading.Thread(target=site.serve_forever, args=[0.01]).start()
        yield site
        site.shutdown()


@pytest.mark.parametrize(("name", "entry"), VERSIONS)
def test_bare_onnxruntime_reproduces_the_reference(name, entry):
    folder = EXPORTED / name / f"v{entry['version']}"
    for file, listed in {"model.onnx": entry, **entry["side_files"]}.items():
        assert hashlib.sha256((folder / file).read_bytes()).hexdigest() == listed["sha256"]
    reference = np.load(folder / "reference.npz")
    assert reference["model_sha256"] == entry["sha256"]
    session = onnxruntime.InferenceSession(
        folder / "model.onnx", providers=["CPUExecutionProvider"]
    )
    outputs, flags = session.run(None, {"inputs": reference["inputs"]})
    differences = np.moveaxis(np.abs(outputs - reference["outputs"]), 1, -1)
    assert (differences <= reference["tolerance"]).all()
    np.testing.assert_array_equal(flags, reference["out_of_range"])
    shuffled = np.moveaxis(np.abs(outputs[::-1] - reference["outputs"]), 1, -1)
    assert (shuffled > reference["tolerance"]).mean() > 0.2, "the tolerance would pass anything"


@pytest.mark.parametrize(("name", "entry"), VERSIONS)
def test_published_cards_are_whole(name, entry, cli):
    card = cli("info", f"{name}@{entry['version']}")
    signature = zoo.load(f"{name}@{entry['version']}").signature
    assert entry["terms"]
    assert entry["scores"]
    assert any(kind in entry["data"].lower() for kind in ("real", "idealised", "synthetic"))
    for fact in ("baseline RMSE", "## Limits", entry["command"], signature.inputs[0].units):
        assert fact in card
    assert ("## Coupled scores" in card) == (signature.task in ("chemistry", "radiation"))
    assert build_retraining_command(signature.provenance["config"]) == entry["command"]


def test_the_catalogue_stays_small():
    assert sum(path.stat().st_size for path in EXPORTED.rglob("*")) < 40e6


def test_the_cards_command_trains_the_same_model(published, air_file, forest_run, cli):
    shutil.copy(air_file, air_file.name)
    card = (published / "ozone/v1/card.md").read_text()
    command = next(line for line in card.splitlines() if "zoo train" in line)
    cli(*shlex.split(command)[1:], "out=again")
    assert cli.metrics("again") == cli.metrics(forest_run)
    assert str(air_file.parent) not in card


def test_a_stored_config_is_never_imported(forest_run):
    config = zoo.load(forest_run).signature.provenance["config"]
    assert build_retraining_command(config | {"model": {"_target_": "this.Poem"}}) == ""
    assert "this" not in sys.modules


def test_a_reference_holds_none_of_the_training_data(published, air):
    reference = get_reference(zoo.load(published / "ozone/v1"))
    assert np.isin(reference.inputs[:, 1], air.no2.values.astype(np.float32)).mean() < 0.05
    assert not reference.out_of_range.any()
    assert reference.compute_error(reference.outputs) == 0
    assert reference.compute_error(reference.outputs * 1.01) > 1
    assert reference.compute_error(reference.outputs * np.nan) > 1


def test_a_publisher_waits_for_another_but_not_for_a_dead_one(forest_run, registry):
    def publish(number):
        return main(["publish", str(forest_run), "--name", f"m{number}", "--registry", "registry"])

    program = "import sys; from zoo.core.files import hold_lock; from pathlib import Path\n" + (
        "with hold_lock(Path('registry/manifest.json.lock')): print(flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen([sys.executable, "-c", program], **pipes) as other,
        ThreadPoolExecutor() as pool,
    ):
        other.stdout.readline()
        waiting = pool.submit(publish, 1)
        with pytest.raises(TimeoutError):
            waiting.result(timeout=1.5)
        other.kill()
        assert waiting.result() == 0
    assert set(json.loads((registry / "manifest.json").read_text())["models"]) == {"ozone", "m1"}


def test_a_publication_killed_before_the_manifest_keeps_its_number(forest_run, registry, cli):
    (registry / "manifest.json").unlink()
    assert "ozone@1" in cli("publish", forest_run, "--name", "ozone", "--registry", registry)


def test_scores_are_published_only_with_their_own_file(forest_run, registry, cli):
    shutil.copytree(forest_run, "swapped")
    cli("export", forest_run, "device=cuda", "--out", "swapped/model.onnx", "--overwrite")
    assert "not those of" in cli.refuses(
        "publish", "swapped", "--name", "a", "--registry", registry
    )
    assert "its original" in cli.refuses("export", "swapped", "--out", "back.onnx")
    again = "publish", forest_run, "--name", "ozone", "--registry", registry, "--terms", "CC0."
    assert all("ozone@2" in cli(*again) for _ in range(2))


def test_pull_shares_one_download(server, forest_run, cli):
    def pull(out):
        return main(["pull", "ozone@1", "--registry", server.address, "--out", out])

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(pull, ["a", "b", "c", "a"])) == [0] * 4
    assert server.asked.count("/ozone/v1/model.onnx") == 1
    assert zoo.load("b").path.read_bytes() == (forest_run / "model.onnx").read_bytes()
    assert "CC BY 4.0." in cli("info", "c")
    assert "ozone" in cli("list", "--registry", server.address)


def test_a_damaged_cache_is_filled_again(registry, cli):
    cli("pull", "ozone", "--registry", registry)
    next(Path("cache").rglob("model.onnx")).write_bytes(b"damaged")
    cli("pull", "ozone", "--registry", registry, "--out", "again")
    assert Path("again/model.onnx").read_bytes() == Path("ozone/model.onnx").read_bytes()


@pytest.mark.parametrize("damage", ["cut off", "flipped", "longer", "missing"])
def test_a_bad_download_leaves_nothing(damage, server, registry, cli):
    model = registry / "ozone/v1/model.onnx"
    content = model.read_bytes()
    server.cuts_off = damage == "cut off"
    model.write_bytes({"flipped": content[::-1], "longer": content * 2}.get(damage, content))
    if damage == "missing":
        model.unlink()
    address = server.address.replace("//", "//me:secret@")
    complaint = cli.refuses("pull", "ozone", "--registry", address, "--out", "out")
    assert {"cut off": "cut off", "missing": "404"}.get(damage, "corrupt") in complaint
    assert "secret" not in complaint
    assert not Path("out").exists()
    assert files_under("cache") == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"card.md"', '"../../card.md"'),
        ('"card.md"', '"/card.md"'),
        ('"ozone"', '"../ozone"'),
        ('"version": 1', '"version": "1/../../.."'),
        ('"sha256": "', '"sha256": "../'),
        ('"models"', '"others"'),
    ],
)
def test_a_manifest_names_no_path(old, new, registry, cli):
    manifest = registry / "manifest.json"
    manifest.write_text(manifest.read_text().replace(old, new))
    before = files_under(".")
    assert "not a registry's manifest" in cli.refuses("pull", "ozone", "--registry", registry)
    assert files_under(".") == before


def test_pull_replaces_nothing_unasked(registry, cli):
    cli("pull", "chemistry-mlp", "--out", "out")
    Path("out/notes.txt").write_text("mine")
    assert "--overwrite" in cli.refuses("pull", "ozone", "--registry", registry, "--out", "out")
    cli("pull", "ozone", "--registry", registry, "--out", "out", "--overwrite")
    assert files_under("out") == sorted([*files_under(registry / "ozone"), "notes.txt"])
    assert "No version '7'" in cli.refuses("pull", "ozone@7", "--registry", registry)


def test_names_stay_text_in_cards_and_the_gallery(air, browser, cli):
    name = "<i>o3|*é*"
    air.rename(o3=name).to_dataframe()[["t", name]].to_csv("odd.csv", index=False)
    data = ["data.path=odd.csv", "data.inputs=[t]", f"data.targets=['{name}']"]
    cli("train", "experiment=table", *data, "model=linear", "out=run")
    terms = "<script>document.title = 'run'</script>"
    cli("publish", "run", "--name", "odd", "--registry", "site", "--terms", terms)
    card = Path("site/odd/v1/card.md").read_text("utf-8")
    assert r"\<i\>o3\|\*é\*" in card
    assert "<script>" not in card
    cli("gallery", "--registry", "site", "--out", "site")
    browser.get(Path("site/odd/index.html").absolute().as_uri())
    assert browser.title == "odd"
    assert all(text in browser.find_element("tag name", "body").text for text in (name, terms))
    assert not browser.find_elements("tag name", "i")


def test_the_gallery_is_a_site_and_a_registry(server, registry, browser, cli):
    cli("gallery", "--out", registry / "site")
    assert "--overwrite" in cli.refuses("gallery", "--out", registry / "site")
    assert "would lose ozone@1" in cli.refuses("gallery", "--out", registry)
    root = f"{server.address}/site/"
    for name in ["", *MODELS]:
        browser.get(root)
        if name:
            browser.find_element("link text", name).click()
            assert browser.title == name
        widths = browser.execute_script("return [...document.images].map(i => i.naturalWidth)")
        assert len(widths) >= (1 if name else len(MODELS))
        assert all(widths)
        for address in browser.execute_script("return [...document.links].map(a => a.href)"):
            assert (registry / "site" / address.removeprefix(root)).is_file()
    cli("pull", "radiation-best", "--registry", root)
    assert zoo.load("radiation-best").path == Path("radiation-best/model.onnx")


def test_a_variant_is_published_only_within_its_error_budget(table, registry, cli):
    def publication(run):
        return "publish", run, "--name", "small", "--registry", registry, "--variant-of", "ozone"

    cli(*table, "model=forest", "model.trees=8", "recipe.error_budget=0.3", "out=heavy")
    cli(*table, "model=forest", "model.trees=24", "out=sound")
    assert "over its error budget" in cli.refuses(*publication("heavy"))
    assert not (registry / "small").exists()
    assert "small@1" in cli(*publication("sound"))
    assert "variant of ozone@1" in (registry / "small/v1/card.md").read_text()
