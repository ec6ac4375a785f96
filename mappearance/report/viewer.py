"""`mappear view`: serves a trained baseline to the browser. The pictures are drawn here."""

import contextlib
import importlib.util
import io
import ipaddress
import re
import socket
import time
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from unittest import mock

from mappearance.errors import UserError
from mappearance.progress import note, warn
from mappearance.runs.trained import Trained, open_trained

if TYPE_CHECKING:
    import viser

LOOPBACK = "127.0.0.1"
_POLL_SECONDS = 0.02


def view(
    run: str | Path,
    *,
    host: str = LOOPBACK,
    port: int = 8080,
    baseline: str | None = None,
    variant: str | None = None,
    seed: int | None = None,
    fold: str | None = None,
    device: str = "auto",
) -> None:
    """Serve the viewer until it is interrupted. Port 0 takes any free one."""
    if not importlib.util.find_spec("viser"):
        raise UserError("The viewer needs viser: pip install 'mappear[view]'.")
    address = _own_address(host, port)
    trained = open_trained(
        run, baseline=baseline, variant=variant, seed=seed, fold=fold, device=device
    )
    with contextlib.suppress(KeyboardInterrupt):
        _serve(trained, address, port)


def _own_address(host: str, port: int) -> str:
    """viser would wait for ever on an address that it cannot listen on."""
    if not (port == 0 or 1024 <= port <= 65000):
        raise UserError(f"--port must be from 1024 to 65000, or 0 for any free one, not {port}.")
    try:
        with socket.create_server((host.strip() or LOOPBACK, 0)) as trial:
            return trial.getsockname()[0]
    except OSError as error:
        raise UserError(
            f"Cannot listen on {host!r}: {error.strerror}. Give an IPv4 address of this machine."
        ) from error


def _start(address: str, port: int, title: str) -> "viser.ViserServer":
    import viser
    import websockets.asyncio.server

    class PrivateServer(viser.ViserServer):
        def request_share_url(self, verbose: bool = True) -> None:
            """Any page could ask viser for a public tunnel, with or without the button."""

    # A browser lets any site open a socket to loopback, and viser has no option to check who asks.
    guarded = partial(websockets.asyncio.server.serve, origins=_origins(address))
    with (
        contextlib.redirect_stdout(io.StringIO()),  # viser's banner
        mock.patch.object(websockets.asyncio.server, "serve", guarded),
    ):
        server = PrivateServer(address, port, label=title, verbose=False)
    server.gui.configure_theme(
        control_width="large", dark_mode=True, show_logo=False, show_share_button=False
    )
    server.gui.main_panel.dock_right()
    server.scene.configure_default_lights(enabled=False, cast_shadow=False)
    return server


def _origins(address: str) -> list[re.Pattern[str] | None] | None:
    """On loopback, only pages from this machine may connect; any port, for forwarded ones."""
    if not ipaddress.ip_address(address).is_loopback:
        return None
    return [None, re.compile(r"https?://(localhost|127(\.\d+){3}|\[::1\])(:\d+)?")]


def _serve(trained: Trained, address: str, port: int) -> None:
    from mappearance.report.viewer_stage import Stage
    from mappearance.report.viewer_tab import Tab

    stage = Stage(trained)
    server = _start(address, port, trained.job.label)
    try:
        stage.set_up(server)
        if not ipaddress.ip_address(address).is_loopback:
            warn(f"There is no password: whoever can reach {address} sees the test photographs.")
        note(f"Open http://{address}:{server.get_port()} in a browser. Ctrl+C stops the viewer.")
        tabs: dict[int, Tab] = {}
        # One thread draws for every tab, and only the latest state, so that nothing queues up.
        while True:
            clients = server.get_clients().items()
            tabs = {key: tabs.get(key) or Tab(stage, client) for key, client in clients}
            if not sum(tab.refresh() for tab in tabs.values()):
                time.sleep(_POLL_SECONDS)
    finally:
        server.stop()
