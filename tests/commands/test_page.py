"""The HTML report, in a real browser."""

import json
import shutil
import zipfile

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

MARKUP = "</script><img src=x onerror=document.title='run'>"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def open_page(browser):
    problems = []

    def visit(path):
        page = browser.new_page(viewport={"width": 1150, "height": 900})
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))
        page.goto(path.as_uri())
        return page

    yield visit
    assert problems == []


def rewrite_graph(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            new.writestr(name, change(content.decode()) if name.endswith("models/model.json") else content)


def chain(text, length, wrong_at=None):
    """Turns the two nodes of `(x + 1e5) - 1e5` into many additions."""
    program = json.loads(text)
    graph = program["graph_module"]["graph"]
    first, last = graph["nodes"]
    meta = graph["tensor_values"]["add"]
    nodes, previous = [], first["inputs"][0]["arg"]
    for position in range(length):
        name = f"step_{position}"
        result = {"as_tensor": {"name": name}}
        other = {"as_float": 0.26 if position == wrong_at else 0.25}
        inputs = [{**first["inputs"][0], "arg": previous}, {**first["inputs"][1], "arg": other}]
        target = "torch.ops.aten.add.Tensor" if position % 2 else "torch.ops.aten.rsub.Scalar"
        nodes.append({**first, "name": name, "target": target, "inputs": inputs, "outputs": [result]})
        graph["tensor_values"][name], previous = meta, result
    last["inputs"][0]["arg"] = previous
    graph["nodes"] = [*nodes, last]
    return json.dumps(program)


def test_shows_the_verdict_the_line_and_where_the_error_lies(circlet, open_page, tmp_path):
    circlet("convert", "examples/demo/tanh_gelu.pt2", "-o", tmp_path / "wrong.circle")
    circlet("verify", "examples/demo/model.pt2", tmp_path / "wrong.circle", "--html", tmp_path / "r.html", status=1)
    page = open_page(tmp_path / "r.html")
    assert page.inner_text("#verdict") == "Different"
    assert "x = F.gelu(x" in page.inner_text(".blamed")
    assert page.locator("#plot circle.fault").count() == 1
    colours = "c => new Set(new Uint32Array(c.getContext('2d').getImageData(0, 0, c.width, c.height).data.buffer)).size"
    assert page.locator("canvas").evaluate(colours) > 2


def test_filters_a_thousand_nodes(circlet, open_page, tmp_path):
    template = "tests/fixtures/verify/cancelling.pt2"
    rewrite_graph(template, tmp_path / "right.pt2", lambda text: chain(text, 1000))
    rewrite_graph(template, tmp_path / "wrong.pt2", lambda text: chain(text, 1000, wrong_at=601))
    circlet("convert", tmp_path / "wrong.pt2", "-o", tmp_path / "wrong.circle")
    circlet("verify", tmp_path / "right.pt2", tmp_path / "wrong.circle", "--html", tmp_path / "r.html", status=1)
    page = open_page(tmp_path / "r.html")
    rows = page.locator("#tensors tbody tr:visible")
    assert rows.count() >= 1000
    page.fill("#filter", "step_99")
    assert rows.count() == 11
    page.fill("#filter", "")
    page.check("#problems")
    assert rows.locator("td:nth-child(2)").all_inner_texts() == ["step_601"]


def test_names_from_a_model_stay_text(circlet, open_page, tmp_path):
    rewrite_graph("examples/demo/model.pt2", tmp_path / "m.pt2", lambda text: text.replace('"gelu"', f'"{MARKUP}"'))
    circlet("convert", "examples/demo/tanh_gelu.pt2", "-o", tmp_path / "wrong.circle")
    circlet("verify", tmp_path / "m.pt2", tmp_path / "wrong.circle", "--html", tmp_path / "r.html", status=1)
    page = open_page(tmp_path / "r.html")
    assert MARKUP in page.inner_text(".finding")
    assert page.locator("img").count() == 0 and page.title() != "run"


def test_shows_headroom_in_float16_and_a_runtimes_cost(circlet, program, open_page, tmp_path):
    sample = np.load("examples/demo/inputs.npz").values()
    np.savez(tmp_path / "x.npz", *(3e5 * x if x.dtype.kind == "f" else x for x in sample))
    runner = f"""sh -c '"{program}" run "$0" --inputs "$1" -o "$2" --raw'"""
    flags = ("--inputs", tmp_path / "x.npz", "--precision", "float16", "--runner", runner)
    circlet("verify", "examples/demo/model.pt2", *flags, "--html", tmp_path / "r.html", status=1)
    page = open_page(tmp_path / "r.html")
    assert "overflows in float16" in page.inner_text(".finding")
    assert page.locator("#headroom-plot circle.fault").count() >= 1
    assert page.inner_text("#keep").startswith("Keep in float32: ")
    assert page.locator("#device-layers tbody tr").count() == page.locator("#device-plot circle").count() > 0
