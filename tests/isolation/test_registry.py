import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from mappearance.cli.app import app
from mappearance.errors import UserError
from mappearance.methods.overrides import flattened, with_values
from mappearance.methods.registry import (
    DEFAULT_BASELINES,
    list_presets,
    load_preset,
    resolve_baseline,
    resolve_baselines,
    shipped_methods,
)


def test_every_baseline_resolves_under_every_preset():
    names = list(shipped_methods())
    assert set(DEFAULT_BASELINES) < set(names)
    assert [preset.max_side for preset in list_presets().values()] == [480, 960, 1600]
    for preset in list_presets():
        specs = {spec.name: spec for spec in resolve_baselines(names, preset=preset)}
        assert len({spec.fingerprint for spec in specs.values()}) == len(names)
        assert load_preset(preset).settings["splat"].items() <= specs["splat-none"].settings.items()


def test_options_reach_the_baselines_that_have_the_key():
    overrides = ["learning_rate=5e-1", " appearance.code_size = 8", "appearance.sky=true"]
    splat, copy = resolve_baselines(DEFAULT_BASELINES, steps=7, overrides=overrides)
    assert (splat.settings["steps"], splat.settings["appearance"]["code_size"]) == (7, 8)
    assert splat.variant == "appearance.code_size=8,learning_rate=0.5"
    assert (copy.settings, copy.variant) == ({}, "")


def test_appearances_that_differ_only_in_rendering_share_their_training():
    def key(name, *overrides):
        return resolve_baseline(name, overrides=overrides).training_key

    assert key("splat-mean") == key("splat-nearest", "appearance.nearest_by=time")
    others = key("splat-none"), key("hashgrid-mean"), key("splat-mean", "appearance.code_size=8")
    assert key("splat-mean") not in others


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("splat-metdata", {}, "Did you mean 'splat-metadata'"),
        ("splat-none", {"preset": "quik"}, "Did you mean 'quick'"),
        ("splat-none", {"steps": 0}, "at least 1"),
        ("splat-none", {"overrides": ["code_size=8"]}, "no setting.*appearance.code_size"),
        ("splat-none", {"overrides": ["steps"]}, "KEY=VALUE"),
        ("splat-none", {"overrides": ["steps=many"]}, "steps: .*integer"),
        ("splat-none", {"overrides": ["steps=.nan"]}, "finite"),
        ("splat-none", {"overrides": ["steps=1", "steps=2"]}, "twice"),
        ("absent.yaml", {}, "Cannot read absent.yaml"),
    ],
)
def test_mistakes_are_named(name, options, message):
    with pytest.raises(UserError, match=message):
        resolve_baseline(name, **options)


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("copy-nearest.yaml", "method: a:B", "cannot be named"),
        ("mine.yaml", "method: a:B\ncommand: c", "either"),
        ("mine.yaml", "method: a.py", "module:Class"),
        ("mine.yaml", "method: a:B\nsetings: {}", "the keys are"),
        ("mine.yaml", "method: a:B\nsettings: {rate: .inf}", "finite"),
    ],
)
def test_faulty_method_files(tmp_path, file, text, message):
    (tmp_path / file).write_text(text)
    with pytest.raises(UserError, match=message):
        resolve_baseline(tmp_path / file)


def test_a_method_file_as_people_write_it(tmp_path):
    text = "method: unseen:B\r\npretraining: ImageNet\r\nsettings:\r\n  lr: 1e-3\r\nenv: {N: 2}\r\n"
    (tmp_path / "Mine.YML").write_text(text, encoding="utf-8-sig")
    spec = resolve_baseline(tmp_path / "Mine.YML")
    assert (spec.name, spec.settings, spec.pretraining) == ("Mine", {"lr": 0.001}, ("ImageNet",))
    assert not spec.shipped
    assert "unseen" not in sys.modules


def test_a_timestamp_model_is_refused_without_times():
    with pytest.raises(UserError, match="splat-timestamp needs a timestamp"):
        resolve_baseline("splat-timestamp").check_needs(["season"])


def test_list_names_everything_and_one_baselines_settings():
    listing = CliRunner().invoke(app, ["list"]).output
    assert all(name in listing for name in [*shipped_methods(), "dl3dv", "quick"])
    assert "appearance.code_size" in CliRunner().invoke(app, ["list", "splat-mean"]).output


keys = st.sampled_from("abc")
trees = st.recursive(st.integers(), lambda inner: st.dictionaries(keys, inner, min_size=1))


@given(st.dictionaries(keys, trees, min_size=1), st.data())
def test_a_dotted_key_changes_one_setting_alone(settings, data):
    key = data.draw(st.sampled_from(sorted(flattened(settings))))
    assert flattened(with_values(settings, {key: "new"})) == flattened(settings) | {key: "new"}
