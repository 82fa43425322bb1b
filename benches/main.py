"""Measures imagebump beside Renovate, and prints each figure with its goal."""

import argparse
import json
import os
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import fleet as fleets
from bench import (
    Bench,
    Cost,
    Row,
    at_most,
    check_branch,
    check_changes,
    commit,
    encoded,
    for_renovate,
    git,
    insist,
    median,
)
from fleet import Fleet
from servers import WORK
from sweep import sweep

UNITS = {"wall": ("wall time", "s"), "cpu": ("CPU", "s"), "mib": ("memory", "MiB")}


def versus(work: str, ours: Cost, theirs: Cost, **goals: int) -> Iterator[Row]:
    for measure, goal in goals.items():
        (name, unit), own, other = UNITS[measure], getattr(ours, measure), getattr(theirs, measure)
        figure = f"{own:.3g} {unit} against {other:.3g}: {other / own:.1f} times less"
        figure += f"; floor {ours.floor:.2f} s" if measure == "wall" else ""
        yield f"{work}: {name}", figure, f"{goal} times less", other / own >= goal


def published(bench: Bench, fleet: Fleet) -> Fleet:
    bench.registry.tags = fleet.tags
    return fleet


def plan(bench: Bench) -> Iterator[Row]:
    fleet = published(bench, fleets.sized(bench.registry.host, 1))
    fleet.files |= for_renovate(fleet)
    folder = bench.folder()
    git(folder, "clone", "--quiet", str(commit(bench.folder() / "bare", encoded(fleet.files))), ".")

    def both() -> tuple[Cost, Cost]:
        wanted = {image: [tag] for image, tag in fleet.bumps.items()}
        theirs = bench.median(lambda: bench.lookup(folder, wanted))
        return bench.median(lambda: bench.plan(fleet, folder)), theirs

    ours, theirs = both()
    yield from versus("medium, `plan`", ours, theirs, wall=50, cpu=100, mib=20)
    yield at_most("the same: listings", ours.registry["tags"], len(fleet.apps))
    others = ours.registry.total() - ours.registry["tags"] - ours.registry["ping"]
    yield at_most("the same: other registry requests", others, 2 * len(fleet.bumps))
    yield at_most("the same: requests that ask how to log in", ours.registry["ping"], 1)
    bench.registry.latency = 0.05
    yield from versus("the same with 50 ms of latency", *both(), wall=30)
    bench.registry.latency = 0


def follow(bench: Bench) -> Iterator[Row]:
    fleet = published(bench, fleets.sized(bench.registry.host, 1))
    (files, wanted), marked, folder = fleets.unmarked(fleet), bench.folder(), bench.folder()
    files |= for_renovate(fleet, follows=True)
    for own, clone in ((fleet.files, marked), (files, folder)):
        git(clone, "clone", "--quiet", str(commit(bench.folder() / "bare", encoded(own))), ".")
    theirs = bench.median(lambda: bench.lookup(folder, wanted))
    # In turns, so that a change in the machine's speed is no change in the ratio.
    turns = [
        (bench.follow(folder, wanted), bench.plan(fleet, marked)) for _ in range(5 * bench.runs)
    ]
    ours, with_markers = (median(list(costs)) for costs in zip(*turns, strict=True))
    yield from versus("medium without markers, `plan`", ours, theirs, wall=40)
    times = ours.cpu / with_markers.cpu
    yield at_most("the same: CPU", times, 1.5, f"times the marked one's ({ours.cpu:.2f} s)")
    yield "the same: registry requests", str(ours.registry.total()), "", True


def pulls(bench: Bench) -> Iterator[Row]:
    fleet = published(bench, fleets.sized(bench.registry.host, 1))
    bare = commit(bench.folder() / "bare", encoded(fleet.files | for_renovate(fleet)))

    def ours(project: str) -> Cost:
        return bench.imagebump("run", "--forge=gitea", f"--repo={bench.relay.url}/{project}")[0]

    def theirs(project: str) -> Cost:
        return bench.renovate(
            bench.folder(), "--platform=gitea", f"--endpoint={bench.relay.url}", project
        )

    def passes(tool: Callable[[str], Cost]) -> list[Cost]:
        costs: list[list[Cost]] = [[], []]
        for _ in range(bench.runs):
            project = bench.host(bare)
            for one in costs:
                one.append(tool(project))
                bench.settle()
                bench.check_pulls(fleet, project)
        return [median(one) for one in costs]

    (opening, idle), (their_opening, their_idle) = passes(ours), passes(theirs)
    yield from versus(
        "medium on Gitea, opening 10 pull requests", opening, their_opening, wall=3, cpu=10
    )
    yield (
        "the same: API calls, git requests",
        f"{opening.forge['api']}, {opening.forge['git']}",
        "",
        True,
    )
    yield from versus("the same, nothing changed", idle, their_idle, wall=50)
    yield at_most("the same: writes", idle.forge["writes"], 0)
    yield at_most("the same: HEADs for the tags on offer", idle.registry["head"], len(fleet.bumps))
    requests = idle.registry.total() - idle.registry["ping"] - idle.registry["head"]
    yield at_most("the same: other registry requests, besides that one", requests, len(fleet.apps))
    yield at_most("the same: API calls", idle.forge["api"], 5)
    yield "the same: git requests", str(idle.forge["git"]), "", True


def large(bench: Bench) -> Iterator[Row]:
    def cost_of(scale: int) -> Cost:
        fleet = published(bench, fleets.sized(bench.registry.host, scale))
        folder = fleet.write(bench.folder())
        return bench.median(lambda: bench.plan(fleet, folder))

    medium, cost = cost_of(1), cost_of(10)
    yield at_most(
        "large, `plan`: CPU", cost.cpu / medium.cpu, 12, f"times medium's ({cost.cpu:.2f} s)"
    )
    yield at_most("the same: memory", cost.mib, 150, "MiB")


def tags(bench: Bench) -> Iterator[Row]:
    fleet = published(bench, fleets.many_tags(bench.registry.host))
    folder = fleet.write(bench.folder())
    cost = bench.median(lambda: bench.plan(fleet, folder))
    yield at_most("100,000 tags, 20 policies: listings", cost.registry["tags"], 1)
    yield at_most("the same: CPU", cost.cpu, 1, "s")


def charts(bench: Bench) -> Iterator[Row]:
    changes = "A change. " * 300
    entry = f"  - {{urls: [a.tgz], annotations: {{artifacthub.io/changes: {changes}}}, version: "
    versions = "".join(f"{entry}1.0.{number}}}\n" for number in range(100))
    index = "apiVersion: v1\nentries:\n" + "".join(f"  c{n}:\n{versions}" for n in range(200))
    bench.registry.chart_index, folder = index.encode(), bench.folder()
    used = {"version": "1.0.0", "repository": f"http://{bench.registry.host}/charts"}
    chart = {"apiVersion": "v2", "name": "shop", "version": "1.0.0"}
    dependencies = [{"name": f"c{n}", **used} for n in range(0, 200, 20)]
    (folder / "Chart.yaml").write_text(
        json.dumps({**chart, "dependencies": dependencies}, indent=1)
    )

    def plan() -> Cost:
        cost, report = bench.imagebump("plan", "--follow=all", str(folder))
        insist([one["wanted"] for one in report["targets"]] == ["1.0.99"] * 10, "other versions")
        return cost

    cost = bench.median(plan)
    yield at_most(
        f"10 charts in an index of {len(index) / 1e6:.0f} MB: memory", cost.mib, 50, "MiB"
    )
    yield at_most("the same: downloads", cost.registry["index"], 1)
    yield "the same: CPU", f"{cost.cpu:.2f} s", "", True


def clusters(bench: Bench) -> Iterator[Row]:
    fleet = fleets.clusters(bench.registry.host, 16, 2000)
    folder = fleet.write(bench.folder())

    def check() -> Cost:
        cost, report = bench.imagebump("check", str(folder))
        images = {target["image"] for target in report["targets"] if target["automation"]}
        insist(images == {app.image for app in fleet.apps}, "a marker was not resolved")
        insist(not report["diagnostics"], str(report["diagnostics"][:2]))
        return cost

    yield at_most("16 clusters, 2,000 files, `check`: CPU", bench.median(check).cpu, 0.5, "s")


def growth(bench: Bench) -> Iterator[Row]:
    def cost_of(fleet: Fleet, resolved: int) -> float:
        folder = published(bench, fleet).write(bench.folder())

        def plan() -> Cost:
            cost, report = bench.imagebump("plan", str(folder))
            changes = sum(len(one["changes"]) for one in report["automations"])
            insist(changes == resolved, f"{changes} changes, not {resolved}")
            insist(len(report["targets"]) == len(fleet.apps), "a marker was not found")
            return cost

        return bench.median(plan).cpu

    for what, make, size, each in (
        ("20 to 200 clusters of 50 markers", fleets.own_clusters, 20, 50),
        ("100 to 1,000 overlays of one base", fleets.overlays, 100, 1),
        ("200 to 2,000 markers with misspelt policies", fleets.misspelt, 200, 0),
    ):
        few, many = (cost_of(make(bench.registry.host, n), n * each) for n in (size, 10 * size))
        yield at_most(f"{what}, `plan`: CPU", many / few, 12, f"times ({many:.2f} s)")


def repositories(bench: Bench) -> Iterator[Row]:
    def cost_of(count: int) -> Cost:
        folder, images = (
            bench.folder(),
            [[(4 * n + k) % 200 for k in range(10)] for n in range(count)],
        )
        small = [fleets.teams(bench.registry.host, numbers, 1, 50) for numbers in images]
        bench.registry.tags = {name: tags for fleet in small for name, tags in fleet.tags.items()}
        urls = [
            str(commit(folder / f"{n}.git", encoded(fleet.files))) for n, fleet in enumerate(small)
        ]
        (folder / "bot.yaml").write_text(
            json.dumps({"repositories": [{"url": url} for url in urls]})
        )
        cost, report = bench.imagebump("run", f"--config={folder / 'bot.yaml'}")
        for fleet, url, own in zip(small, urls, report["repositories"], strict=True):
            check_changes(fleet, own)
            check_branch(fleet, Path(url), own["automations"][0]["branch"])
        return cost

    few, many = cost_of(50), cost_of(500)
    yield at_most("500 repositories, 200 images, one pass: listings", many.registry["tags"], 200)
    yield at_most("the same: memory", many.mib, 200, "MiB")
    yield at_most("the same: CPU", many.cpu / few.cpu, 11, f"times that of 50 ({many.cpu:.1f} s)")
    yield at_most(
        "the same: wall time", many.wall / few.wall, 11, f"times that of 50 ({many.wall:.1f} s)"
    )


def small_fleet(bench: Bench) -> Fleet:
    """One repository of 50 files and 10 images, with its tags in the registry."""
    return published(bench, fleets.teams(bench.registry.host, list(range(10)), 1, 50))


def ballast(bench: Bench) -> Iterator[Row]:
    fleet = small_fleet(bench)

    def fetched(more: dict[str, bytes], earlier: int) -> tuple[int, int]:
        """The objects in the cache after a pass, and the bytes that Gitea sent."""
        project = bench.host(commit(bench.folder() / "bare", encoded(fleet.files) | more, earlier))
        cache, url = bench.folder(), f"{bench.relay.url}/{project}"
        cost = bench.imagebump("run", "--forge=gitea", f"--repo={url}", f"--cache-dir={cache}")[0]
        bench.check_pulls(fleet, project)
        (head,) = cache.glob("**/HEAD")
        objects = git(head.parent, "cat-file", "--batch-all-objects", "--batch-check")
        return len(objects.splitlines()), cost.forge["bytes"]

    lean, lean_bytes = fetched({}, 0)
    heavy, heavy_bytes = fetched({"video.bin": random.Random(1).randbytes(50 << 20)}, 10_000)
    yield at_most("10,000 more commits and a 50 MiB file: more git objects", heavy - lean, 0)
    # The same objects differ in size, since the server reuses the deltas that it has stored.
    more = (heavy_bytes - lean_bytes) / 1000
    yield at_most("the same: received", more, 10, f"kB more than {lean_bytes / 1000:.0f}")


def webhook(bench: Bench) -> Iterator[Row]:
    """From a registry's webhook to the edit of the pull request. Our share is all but the floor."""
    fleet = small_fleet(bench)
    project = bench.host(commit(bench.folder() / "bare", encoded(fleet.files)))
    entry = {"url": f"{bench.relay.url}/{project}", "forge": "gitea"}
    times = []
    with bench.serving(bench.folder(), [entry]) as served:
        served.await_pass()
        for number in range(2 * bench.runs + 1):
            bench.settle()
            fleet.tags["acme/app-0"] = sorted([*fleet.tags["acme/app-0"], f"9.0.{number}"])
            WORK.take_seconds()
            start = time.perf_counter()
            served.announce("acme/app-0")
            next(line for line in served.lines if line["message"] == "revised a pull request")
            times.append((time.perf_counter() - start, WORK.take_seconds()))
            served.await_pass()
    wall, floor = sorted(times, key=lambda both: both[0] - both[1])[bench.runs]
    yield at_most("a webhook on Gitea: our share", wall - floor, 0.3, f"s of {wall:.2f}")


def serve(bench: Bench) -> Iterator[Row]:
    """Each pass is woken by a webhook, and every tenth finds a new tag."""
    fleet = small_fleet(bench)
    project = bench.host(commit(bench.folder() / "bare", encoded(fleet.files)))
    entry = {"url": f"{bench.gitea}/{project}", "forge": "gitea"}
    samples = []
    with bench.serving(bench.folder(), [entry]) as served:
        for number in range(200):
            served.await_pass()
            time.sleep(0.05)
            pages = int((served.folder / "statm").read_text().split()[1])
            files = len(os.listdir(served.folder / "fd"))
            samples.append((pages * os.sysconf("SC_PAGESIZE") / 2**20, files))
            if number % 10 == 1:
                body = bench.api(f"/repos/{project}/pulls")[0]["body"]
                insist(f"`9.0.{number - 1}`" in body, "the next pass did not offer a new tag")
            if number % 10 == 0:
                fleet.tags["acme/app-0"] = sorted([*fleet.tags["acme/app-0"], f"9.0.{number}"])
            served.get("")
            served.announce("acme/app-0")
    (early_mib, early_files), (mib, files) = (
        map(max, zip(*part, strict=True)) for part in (samples[25:50], samples[175:])
    )
    yield at_most(
        "`serve`, passes 26-50 to 176-200: memory", mib - early_mib, 1, f"MiB more ({mib:.1f})"
    )
    yield at_most("the same: open files", files - early_files, 0, f"more ({files})")


WORKS = {
    work.__name__: work
    for work in (
        plan,
        follow,
        pulls,
        webhook,
        large,
        tags,
        charts,
        clusters,
        growth,
        repositories,
        ballast,
        serve,
        sweep,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="benches/run", description="Measures imagebump beside Renovate."
    )
    parser.add_argument(
        "works", nargs="*", metavar="WORK", help=f"any of {', '.join(WORKS)}; default: all"
    )
    parser.add_argument(
        "--runs", type=int, default=3, help="how many runs make a median (default: 3)"
    )
    parser.add_argument("--binary", required=True, help="the imagebump to measure")
    parser.add_argument("--renovate", required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := set(args.works) - set(WORKS):
        parser.error(f"there is no work `{unknown.pop()}`")
    missed = 0
    with tempfile.TemporaryDirectory(prefix="imagebump-bench.") as scratch:
        bench = Bench(Path(scratch), os.path.abspath(args.binary), args.renovate, args.runs)
        print("| Work | Figure | Goal |\n|---|---|---|")
        for name in args.works or WORKS:
            for what, figure, goal, is_met in WORKS[name](bench):
                print(
                    f"| {what} | {figure} | {goal}{'' if is_met else ': **missed**'} |", flush=True
                )
                missed += not is_met
    sys.exit(1 if missed else 0)


if __name__ == "__main__":
    main()
