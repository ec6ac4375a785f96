import numpy as np
import plyfile
import pytest
from typer.testing import CliRunner

from mappearance import UserError
from mappearance.bundle import Query
from mappearance.cli.app import app
from mappearance.methods.interface import Setup
from mappearance.methods.splat.ply import PlyMethod
from mappearance.runs.export import export
from mappearance.runs.trained import open_trained
from tests.scenes import photograph

SKY = np.round(255 * np.array([0.6, 0.75, 0.95]))


def outside_the_sky(camera, origin):
    """From the scene's true geometry, not from what the model happens to cover."""
    pose = camera.recentred(-origin).world_to_camera
    return (photograph(pose, (camera.width, camera.height), camera.fx) != SKY).any(axis=2)


@pytest.mark.parametrize("baseline", ["splat-metadata", "splat-relight"])
@pytest.mark.parametrize("at", ["2024-06-21 09:00", "winter-night"])
def test_the_file_read_back_matches_the_native_render_to_35_db(run, tmp_path, baseline, at):
    made = export(run, baseline=baseline, at=at, out=tmp_path / "a.ply")
    trained = open_trained(run, baseline=baseline)
    reader = PlyMethod(Setup({"path": made.path}, 0, "cpu", tmp_path))
    reader.train(trained.bundle)
    for query in trained.bundle.queries:
        native = trained.draw(query.camera, made.metadata) / 255
        squares = np.square(reader.render(Query("a", query.camera, {})) - native)
        for part in (squares[outside_the_sky(query.camera, made.origin)], squares):
            assert -10 * np.log10(part.mean()) >= 35


def test_the_command_writes_the_standard_properties_and_says_what_is_lost(run, tmp_path):
    out = tmp_path / "a.ply"
    result = CliRunner().invoke(app, ["export", str(run), "--at", "2024-06-21", "--out", str(out)])
    assert result.exit_code == 0, result.output
    assert "2024-06-21 12:00 (UTC-04:00), summer" in result.output
    assert "Frozen in these conditions: colour, opacity" in result.output
    assert "sky" in result.output
    names = plyfile.PlyData.read(out)["vertex"].data.dtype.names
    assert {"x", "f_dc_2", "f_rest_44", "opacity", "scale_2", "rot_3"} <= set(names)


def test_leaving_out_the_sky_changes_no_other_splat(run, tmp_path):
    whole, bare = (export(run, sky=sky, out=tmp_path / f"{sky}.ply") for sky in (True, False))
    rows = [plyfile.PlyData.read(made.path)["vertex"].data for made in (whole, bare)]
    assert len(rows[0]) - whole.sky_splats == len(rows[1]) == bare.splats
    assert (rows[0][: bare.splats] == rows[1]).all()


def test_what_has_no_splats_is_refused(run, timeless_run, tmp_path):
    with pytest.raises(UserError, match="no model to draw or export in 'copy-nearest'"):
        export(run, baseline="copy-nearest", out=tmp_path / "a.ply")
    with pytest.raises(UserError, match="hashgrid-metadata is a neural field"):
        export(timeless_run, out=tmp_path / "a.ply")
    with pytest.raises(UserError, match=r"must be a \.ply"):
        export(run, out=tmp_path / "a.splat")
    assert not list(tmp_path.iterdir())
