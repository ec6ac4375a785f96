import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from mappearance import train
from mappearance.bundle import read_bundle
from mappearance.errors import UserError
from mappearance.files import file_digest, read_json, write_json
from mappearance.methods.conformance import load_class, to_pixels
from mappearance.methods.registry import resolve_baseline
from mappearance.runs.handover import take_renders
from mappearance.runs.launch import Killed, run_method
from mappearance.runs.method_result import read_result

COUNTS_RUNS = "open('runs', 'a').write('x')"


def test_renders_are_clamped_rounded_and_hashed(bundle, launch, write_method):
    result = launch(write_method(render="return np.full(shape, (-0.2, 100.6 / 255, 1.3))"))
    job = bundle.parent / "job"
    assert result.renders == {path.stem: file_digest(path) for path in (job / "renders").iterdir()}
    pixels = np.array(Image.open(job / "renders" / "unseen.png"))
    assert pixels.shape == (67, 45, 3)
    assert (pixels == (0, 101, 255)).all()
    assert read_result(job) == result
    assert "mine" not in sys.modules


def test_finished_work_is_kept_and_other_work_is_refused(bundle, launch, write_method):
    path, job = write_method(COUNTS_RUNS, settings={"rate": 1}), bundle.parent / "job"
    assert launch(path) == launch(path)
    assert (job / "workspace" / "runs").read_text() == "x"
    with pytest.raises(UserError, match="seed is 0 there and 1 here"):
        launch(path, seed=1)
    with pytest.raises(UserError, match=r"settings\.rate is 1 there and 2 here"):
        launch(write_method(COUNTS_RUNS, settings={"rate": 2}))
    with pytest.raises(UserError, match="code has changed"):
        launch(write_method(settings={"rate": 1}))
    (job / "renders" / "seen.png").write_text("edited")
    launch(write_method(COUNTS_RUNS, settings={"rate": 1}))
    assert (job / "workspace" / "runs").read_text() == "xx"
    (bundle / "mask.png").write_text("another")
    with pytest.raises(UserError, match="the bundle is another"):
        launch(path)


def test_a_mended_method_runs_in_the_folder_where_it_failed(launch, write_method, capfd):
    refusal = "from mappearance import UserError; raise UserError('Too [dark].')"
    with pytest.raises(UserError, match=r"^mine: Too \[dark\]\.$"):
        launch(write_method(refusal))
    assert "Traceback" not in capfd.readouterr().err
    with pytest.raises(UserError, match="mine failed: ZeroDivisionError"):
        launch(write_method("1 / 0", settings={"other": 1}))
    assert 'mine.py", line' in capfd.readouterr().err
    assert len(launch(write_method("print('chatter')")).renders) == 3
    assert capfd.readouterr().out == ""


def test_a_killed_method_is_told_apart(launch, write_method):
    with pytest.raises(Killed, match="memory"):
        launch(write_method("os.kill(os.getpid(), 9)"))


def test_a_users_files_are_never_overwritten(bundle, tmp_path):
    (tmp_path / "out" / "renders").mkdir(parents=True)
    (tmp_path / "out" / "renders" / "thesis.png").write_text("mine")
    with pytest.raises(UserError, match="already holds other files"):
        train(bundle, baseline="copy-nearest", out=tmp_path / "out", device="cpu")
    with pytest.raises(UserError, match="inside the bundle"):
        train(bundle, baseline="copy-nearest", out=bundle / "out", device="cpu")
    assert (tmp_path / "out" / "renders" / "thesis.png").read_text() == "mine"


def test_renders_of_an_earlier_mappear_are_not_passed_off_as_new(bundle, tmp_path, monkeypatch):
    train(bundle, baseline="copy-nearest", steps=5, out=tmp_path / "out", device="cpu")
    monkeypatch.setattr("mappearance.runs.launch._own_code", lambda: "edited")
    with pytest.raises(UserError, match="code has changed"):
        train(bundle, baseline="copy-nearest", out=tmp_path / "out", device="cpu")


def test_copy_nearest_trains_without_torch_or_scene_libraries(bundle, tmp_path):
    for name in ("torch", "pycolmap", "pvlib", "lpips", "pandas", "cv2"):
        (tmp_path / f"{name}.py").write_text("raise ImportError('blocked')")
    command = f"-m mappearance train {bundle} --baseline copy-nearest --device cpu --out out"
    environment = {"PYTHONPATH": str(tmp_path), "MAPPEAR_CACHE": str(tmp_path / "cache")}
    arguments = [sys.executable, *command.split(), "--seed", "1", "--seed", "2"]
    subprocess.run(arguments, cwd=tmp_path, env=environment, check=True)
    assert len(list(tmp_path.glob("out/copy-nearest/seed[12]/renders/*.png"))) == 6


def test_the_method_and_its_children_die_with_the_parent(
    bundle, tmp_path, write_method, monkeypatch
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # a killed parent cannot tidy up
    path = write_method(command=["sh", "-c", "sleep 600 & echo started; wait"])
    command = f"-m mappearance train {bundle} --baseline {path} --device cpu --out {tmp_path}/out"
    arguments = [sys.executable, *command.split()]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as parent:
        assert "started\n" in iter(parent.stderr.readline, "")
        with pytest.raises(UserError, match="Another process"):
            train(bundle, baseline=path, out=tmp_path / "out", device="cpu")
        parent.kill()
        # The pipe ends only when every process that inherited it has.
        assert ThreadPoolExecutor().submit(parent.stderr.read).result(timeout=60) == ""


def test_a_placeholder_stays_one_argument(bundle, launch, write_method):
    script = 'printf %s "$0|${GREETING}" > said; exit 4'
    path = write_method(
        command=["sh", "-c", script, "{a.text}"],
        settings={"a": {"text": "x; touch {out} $(y)"}},
        env={"GREETING": "seed {seed}"},
    )
    with pytest.raises(UserError, match="sh ended with status 4"):
        launch(path)
    said = bundle.parent / "job" / "workspace" / "said"
    assert said.read_text() == "x; touch {out} $(y)|seed 0"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"command": "no-such-program {out}"}, "Cannot run no-such-program"),
        ({"command": "sh {output}"}, r"\{output\} .* is no placeholder.*\{out\}"),
        ({"read": "weights.pt"}, r"weights\.pt, which is missing"),
    ],
)
def test_a_faulty_definition_is_refused_before_any_work(launch, write_method, keys, message):
    with pytest.raises(UserError, match=message):
        launch(write_method(**keys))


def test_every_wrong_render_is_named_at_once(bundle, tmp_path):
    Image.new("RGB", (5, 5)).save(tmp_path / "seen.png")
    (tmp_path / "unseen.png").write_text("no picture")
    (tmp_path / "extra.png").touch()
    with pytest.raises(UserError) as refusal:
        take_renders("mine", tmp_path, read_bundle(bundle).queries, tmp_path / "kept")
    for fault in ("5×5, not 64×48", "unseen.png is not a whole", "unknown.png is missing", "extra"):
        assert fault in str(refusal.value)


@pytest.mark.parametrize(
    ("render", "message"),
    [
        (None, "returned a NoneType"),
        (np.zeros((3, 48, 64)), r"here \(48, 64, 3\)"),
        (np.zeros((48, 64, 3), int), "int64"),
        (np.full((48, 64, 3), np.nan), "NaN"),
        (np.full((48, 64, 3), 200.0), "floats up to 200"),
    ],
)
def test_a_render_that_does_not_conform(bundle, render, message):
    with pytest.raises(UserError, match=message):
        to_pixels(render, read_bundle(bundle).queries[0])


@pytest.mark.parametrize(
    ("import_path", "message"),
    [
        ("nowhere:Method", "Cannot import"),
        ("json:Method", "has no class Method"),
        ("json:JSONDecoder", r"__init__\(self, setup\)"),
        ("argparse:ArgumentParser", r"train\(self, bundle\)"),
    ],
)
def test_a_class_that_does_not_conform(import_path, message):
    with pytest.raises(UserError, match=message):
        load_class(import_path)


def test_a_method_is_refused_if_queries_lack_what_it_needs(bundle, launch, write_method):
    index = read_json(bundle / "bundle.json")
    write_json(bundle / "bundle.json", index | {"fields": index["labels"]})
    with pytest.raises(UserError, match="needs a timestamp"):
        launch(write_method(needs="timestamp"))


@pytest.mark.parametrize("name", ["splat-none", "hashgrid-none"])
def test_on_a_gpu_gsplat_is_built_before_the_process_starts(bundle, tmp_path, monkeypatch, name):
    monkeypatch.setitem(sys.modules, "gsplat.cuda._backend", None)
    monkeypatch.setattr("subprocess.Popen", None)
    spec = resolve_baseline(name)
    with pytest.raises(UserError, match="gsplat could not be built"):
        run_method(spec, bundle, tmp_path / "out", seed=0, device="cuda", forbidden=[])
