"""Where a sweep's steps run: on this machine's GPUs or cores, or on a Ray cluster."""

import logging
import os
import queue
import re
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from mappearance.errors import UserError
from mappearance.kernels.devices import DEVICES
from mappearance.methods.registry import MethodSpec
from mappearance.runs.jobs import Slot, ready_device

MOST_CPU_JOBS = 8  # on one machine, by default: each may need gigabytes
RETRIES = 3

Step = Callable[[Slot], Any]


@dataclass(frozen=True)
class Workers:
    submit: Callable[[Step], Future[Any]]
    capacity: Callable[[], int]
    """How many steps can run at once."""


def _threads_per_job(cores: int, gpus: int, jobs: int, requested: int | None) -> int:
    if requested is not None and not 1 <= requested <= cores:
        raise UserError(f"--threads must be between 1 and {cores}, the cores of a machine.")
    return requested or cores // max(min(gpus or MOST_CPU_JOBS, cores, jobs), 1)


def local_slots(device: str, jobs: int, threads: int | None) -> list[Slot]:
    """A slot for each GPU, or else as many as share the cores without oversubscribing them."""
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    cores = len(allowed) or os.cpu_count() or 1
    if device == "cpu":
        threads = _threads_per_job(cores, 0, jobs, threads)
        return [Slot(device, threads)] * (cores // threads)
    import torch

    count = torch.cuda.device_count()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES") or ",".join(map(str, range(count)))
    threads = _threads_per_job(cores, count, jobs, threads)
    ids = visible.split(",")[:count]
    return [Slot(device, threads, index, gpu_id.strip()) for index, gpu_id in enumerate(ids)]


def _in_background(runner: Callable[[Step], Any], step: Step) -> Future[Any]:
    """A pool's threads would make Ctrl-C wait for every training to end; a daemon does not."""
    future: Future[Any] = Future()

    def work() -> None:
        try:
            future.set_result(runner(step))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future


@contextmanager
def local_workers(
    device: str, specs: Sequence[MethodSpec], jobs: int, threads: int | None
) -> Iterator[Workers]:
    """A thread for each slot is enough, since a method has a process of its own."""
    slots = local_slots(ready_device(device, specs), jobs, threads)
    free: queue.SimpleQueue[Slot] = queue.SimpleQueue()
    for slot in slots:
        free.put(slot)

    def in_slot(step: Step) -> Any:
        slot = free.get()
        try:
            return step(slot)
        finally:
            free.put(slot)

    # Progress bars of several processes would draw over one another. rich reads this variable.
    quiet = len(slots) > 1 and "TTY_COMPATIBLE" not in os.environ
    if quiet:
        os.environ["TTY_COMPATIBLE"] = "0"
    try:
        yield Workers(lambda step: _in_background(in_slot, step), lambda: len(slots))
    finally:
        if quiet:
            del os.environ["TTY_COMPATIBLE"]


def _on_ray(step: Step, slot: Slot) -> tuple[Any, UserError | None]:
    """Ray would wrap a refusal in a traceback, so it travels as a value."""
    try:
        return step(slot), None
    except UserError as error:
        return None, error


@contextmanager
def ray_workers(address: str, device: str, jobs: int, threads: int | None) -> Iterator[Workers]:
    try:
        import ray
    except ImportError as error:
        raise UserError("--ray needs Ray: pip install 'mappear[ray]'.") from error
    if device not in DEVICES:
        raise UserError(f"--device takes {', '.join(DEVICES)}, not {device!r}.")
    was_connected = ray.is_initialized()
    try:
        if head := re.fullmatch(r"([\w.-]+):(\d+)", address):  # Ray would retry for minutes
            socket.create_connection((head[1], int(head[2])), timeout=20).close()
        ray.init(address, ignore_reinit_error=True, logging_level=logging.WARNING)
    except (OSError, ValueError, RuntimeError) as error:
        raise UserError(
            f"Cannot reach a Ray cluster at {address}: {error}. Check `ray status`."
        ) from error
    try:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        nodes = [node for node in nodes if node.get("CPU", 0) >= 1]
        with_gpus = [node for node in nodes if node.get("GPU", 0) >= 1] * (device != "cpu")
        if not (with_gpus if device == "cuda" else nodes):
            raise UserError(
                f"The cluster at {address} has no {'GPU' if nodes else 'CPU'} to work with. "
                "Wait for its workers to join, or choose another --device."
            )
        gpus = int(bool(with_gpus))
        threads = min(
            _threads_per_job(int(node["CPU"]), gpus * int(node.get("GPU", 0)), jobs, threads)
            for node in with_gpus or nodes
        )
        slot = Slot("cuda" if gpus else "cpu", threads)
        # Ray retries a task whose worker or node was lost, and never one that raised.
        remote = ray.remote(num_cpus=threads, num_gpus=gpus, max_retries=RETRIES)(_on_ray)

        def capacity() -> int:
            total = ray.cluster_resources()
            return max(int(total.get("GPU", 0) if gpus else total.get("CPU", 0) // threads), 1)

        def fetch(step: Step) -> Any:
            value, refusal = ray.get(remote.remote(step, slot))
            if refusal:
                raise refusal
            return value

        yield Workers(lambda step: _in_background(fetch, step), capacity)
    finally:
        if not was_connected:
            ray.shutdown()
