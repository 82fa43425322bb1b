"""Measures `serve` and `run` on a large fleet in which nothing changes."""

import os
import re
import signal
import time
from collections.abc import Iterator
from pathlib import Path

import fleet as fleets
from bench import Bench, Row, at_most, commit, encoded, insist
from forge import LargeForge

COUNT = int(os.environ.get("IMAGEBUMP_BENCH_FLEET", "10000"))


def sweep(bench: Bench) -> Iterator[Row]:
    """Each repository has 50 files and 10 of 200 images. Both forges share the git cache."""
    images = [list(range(first, first + 10)) for first in range(0, 200, 10)]
    small = [fleets.teams(bench.registry.host, numbers, 1, 50) for numbers in images]
    bench.registry.tags = {name: tags for fleet in small for name, tags in fleet.tags.items()}
    contents = [commit(bench.folder() / "bare", encoded(one.files | one.updated)) for one in small]
    forge, folder = LargeForge(contents, COUNT), bench.folder()
    yield from serve(bench, forge, folder, "github", 200)
    forge.asked.clear()
    flags = f"--config={folder / 'bot.yaml'}", f"--cache-dir={folder / 'cache'}"
    cost, report = bench.imagebump("run", *flags)
    insist(all(len(one["targets"]) >= 10 for one in report["repositories"]), "values were lost")
    yield at_most("the same by `run`: requests", forge.asked.total(), 200)
    yield at_most("the same: CPU for each", 1000 * cost.cpu / COUNT, 1, "ms")
    yield from serve(bench, forge, folder, "gitlab", 300)


def serve(bench: Bench, forge: LargeForge, folder: Path, kind: str, limit: int) -> Iterator[Row]:
    """The first round is one of whole passes. Each reload starts another, and the last counts."""
    entries = [{"url": f"{forge.url}/acme/repo-{n}.git", "forge": kind} for n in range(COUNT)]
    with bench.serving(folder, entries) as served:
        used = [0.0]
        for number in range(1 + bench.runs):
            if number:
                forge.asked.clear()
                served.process.send_signal(signal.SIGHUP)
            insist(not any(served.await_pass()["behind"] for _ in entries), "an update is due")
            used.append(served.cpu())
        start = time.perf_counter()
        insist(b"app-77" in served.get("?image=app-7"), "the search found nothing")
        page = time.perf_counter() - start
        peak = re.findall(r"VmHWM:\s*(\d+)", (served.folder / "status").read_text())[0]
    work = f"{COUNT:,} unchanged repositories on {kind}, `serve`"
    yield at_most(f"{work}: requests", forge.asked.total(), limit)
    yield at_most("the same: CPU for each", 1000 * (used[-1] - used[-2]) / COUNT, 1, "ms")
    yield "the same: CPU for each in the first round", f"{1000 * used[1] / COUNT:.0f} ms", "", True
    yield at_most("the same: peak memory", int(peak) / 1024, 200, "MiB")
    yield at_most("the same: a search on the status page", page, 0.5, "s")
