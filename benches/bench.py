"""Runs either tool with an empty cache, measures it, and checks its result."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fleet import RANGES, Files, Fleet
from servers import WORK, Registry, Relay

Updates = dict[str, list[str]]
"""By image: its routine update, and then its major one."""


Row = tuple[str, str, str, bool]
"""What is measured, the figure, the goal, and whether it is met."""


def at_most(what: str, figure: float, limit: float, unit: str = "") -> Row:
    return what, f"{figure:.4g} {unit}".strip(), f"at most {limit:g}", figure <= limit


@dataclass
class Cost:
    wall: float
    cpu: float
    mib: float
    floor: float
    """The time in which a server had a request in hand."""
    registry: Counter[str]
    forge: Counter[str]


def insist(holds: object, what: str) -> None:
    if not holds:
        sys.exit(f"wrong result: {what}")


def git(folder: Path, *args: str, given: bytes | None = None) -> str:
    who = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com"]
    done = subprocess.run(
        ["git", *who, *args], cwd=folder, input=given, capture_output=True, check=False
    )
    insist(done.returncode == 0, f"git {args[0]}: {done.stderr.decode()}")
    return done.stdout.decode()


def commit(folder: Path, files: dict[str, bytes], earlier: int = 0) -> Path:
    """Makes a bare repository of these files, after `earlier` commits that each rewrite a log."""
    folder.mkdir(parents=True)
    git(folder, "init", "--quiet", "--bare", "--initial-branch=main", "--template=")
    head = b"commit refs/heads/main\ncommitter B <b@example.com> 1700000000 +0000\ndata 1\n-\n"
    stream = []
    for content in [*({"log.txt": b"%d\n" % n} for n in range(earlier)), files]:
        stream.append(head)
        for name, data in content.items():
            stream.append(b"M 644 inline %s\ndata %d\n%s\n" % (name.encode(), len(data), data))
    git(folder, "fast-import", "--quiet", given=b"".join(stream))
    return folder


def encoded(files: Files) -> dict[str, bytes]:
    return {name: text.encode() for name, text in files.items()}


def for_renovate(fleet: Fleet, follows: bool = False) -> Files:
    """Its settings for the same bumps and pull requests. It reads only files that hold an image."""
    schemes: dict[str, dict[str, str]] = {
        "any": {"versioning": "semver"},
        "major": {"versioning": "semver", "allowedVersions": RANGES["major"]},
        "minor": {"versioning": "semver", "allowedVersions": RANGES["minor"]},
        "build": {"versioning": r"regex:^main-[a-f0-9]+-(?<patch>\d+)$"},
    }
    if follows:
        schemes |= {"major": schemes["any"], "minor": schemes["any"]}
    rules: list[dict[str, Any]] = [{"matchDatasources": ["kubernetes-api"], "enabled": False}]
    for kind, scheme in schemes.items():
        rules.append(
            {"matchPackageNames": [app.image for app in fleet.apps if app.kind == kind], **scheme}
        )
    for team in sorted({app.team for app in fleet.apps}):
        rules.append({"matchFileNames": [f"teams/{team}/**"], "groupName": team})
    settings = {
        "enabledManagers": ["flux", "kubernetes", "kustomize"],
        "flux": {"managerFilePatterns": ["**/release.yaml"]},
        "kubernetes": {"managerFilePatterns": ["**/deployment.yaml"]},
        "packageRules": rules,
        "dependencyDashboard": False,
        "prConcurrentLimit": 0,
        "prHourlyLimit": 0,
        "semanticCommits": "disabled",
        "separateMajorMinor": follows,
    }
    return {"renovate.json": json.dumps(settings, indent=2)}


class Served:
    """A running `serve`."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self.process, self.folder = process, Path(f"/proc/{process.pid}")
        self.lines = map(json.loads, process.stderr or [])
        self.url = next(self.lines)["url"]

    def get(self, route: str, body: bytes | None = None) -> bytes:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return bytes(opener.open(self.url + route, body).read())

    def announce(self, image: str) -> None:
        event = {"events": [{"action": "push", "target": {"repository": image, "tag": "new"}}]}
        self.get("hooks/registry?token=secret", json.dumps(event).encode())

    def await_pass(self) -> Any:
        """The line that the next pass to end logs."""
        line = next(line for line in self.lines if "ok" in line)
        insist(line["ok"], "a pass failed")
        return line

    def cpu(self) -> float:
        """In seconds, with that of its children."""
        ticks = (self.folder / "stat").read_text().rsplit(") ", 1)[1].split()[11:15]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


class Bench:
    def __init__(self, scratch: Path, binary: str, renovate: str, runs: int) -> None:
        self.scratch, self.binary, self.renovate_program, self.runs = (
            scratch,
            binary,
            renovate,
            runs,
        )
        self.gitea = os.environ["IMAGEBUMP_TEST_GITEA_URL"]
        self.token = os.environ["IMAGEBUMP_TEST_GITEA_PERSON_TOKEN"]
        self.registry, self.relay = Registry(), Relay(self.gitea)

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def environment(self) -> dict[str, str]:
        return {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder()),
            "IMAGEBUMP_TOKEN": self.token,
        }

    def measure(self, command: list[str], folder: Path, more: dict[str, str]) -> tuple[Cost, str]:
        result, environment = self.folder() / "cost", self.environment() | more
        self.registry.asked.clear()
        self.relay.asked.clear()
        WORK.take_seconds()
        meter = [sys.executable, "-IS", str(Path(__file__).with_name("meter.py")), str(result)]
        done = subprocess.run(
            [*meter, *command],
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
            check=True,
        )
        code, wall, cpu, kib = map(float, result.read_text().split())
        insist(code == 0, f"{command} exits {code}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        asked = self.registry.asked.copy(), self.relay.asked.copy()
        return Cost(wall, cpu, kib / 1024, WORK.take_seconds(), *asked), done.stdout

    @contextmanager
    def serving(self, folder: Path, entries: list[dict[str, str]]) -> Iterator[Served]:
        """It has webhooks and no schedule. `folder` gets `bot.yaml` and `cache`."""
        settings = {"listen": "127.0.0.1:0", "schedule": "@yearly", "webhookSecretEnv": "SECRET"}
        (folder / "bot.yaml").write_text(
            json.dumps({**settings, "repositories": entries}, indent=1)
        )
        flags = ["--config=bot.yaml", "--cache-dir=cache", "--log-format=json"]
        environment = self.environment() | {"SECRET": "secret"}
        with subprocess.Popen(
            [self.binary, "serve", *flags], cwd=folder, env=environment, stderr=subprocess.PIPE
        ) as bot:
            try:
                yield Served(bot)
            finally:
                bot.terminate()

    def median(self, run: Callable[[], Cost]) -> Cost:
        return median([run() for _ in range(self.runs)])

    def imagebump(self, *args: str) -> tuple[Cost, Any]:
        cost, output = self.measure([self.binary, *args, "--output=json"], self.scratch, {})
        return cost, json.loads(output)

    def renovate(self, folder: Path, *args: str) -> Cost:
        """With everything off that would reach outside."""
        host = self.registry.host
        settings = {
            "binarySource": "global",
            "fetchChangeLogs": "off",
            "gitAuthor": "Renovate <renovate@example.com>",
            "githubTokenWarn": False,
            "onboarding": False,
            "useCloudMetadataServices": False,
            "hostRules": [
                {"matchHost": f"https://{host}", "insecureRegistry": True},
                {"matchHost": f"http://{host}", "insecureRegistry": True, "allowInternal": True},
            ],
        }
        file = self.folder() / "settings.json"
        file.write_text(json.dumps(settings))
        variables = {
            "RENOVATE_BASE_DIR": str(self.folder()),
            "RENOVATE_CONFIG_FILE": str(file),
            "RENOVATE_TOKEN": self.token,
            # JavaScript's own regex engine is the faster one here.
            "RENOVATE_X_IGNORE_RE2": "true",
        }
        return self.measure([self.renovate_program, *args], folder, variables)[0]

    def plan(self, fleet: Fleet, folder: Path) -> Cost:
        cost, report = self.imagebump("plan", str(folder))
        check_changes(fleet, report)
        return cost

    def follow(self, folder: Path, wanted: Updates) -> Cost:
        cost, report = self.imagebump("plan", str(folder))
        chosen = {
            one["image"]: [new.rsplit(":", 1)[-1] for new in (one["wanted"], one["major"]) if new]
            for one in report["targets"]
        }
        insist({image: tags for image, tags in chosen.items() if tags} == wanted, "other tags")
        return cost

    def lookup(self, folder: Path, wanted: Updates) -> Cost:
        report = self.folder() / "report.json"
        cost = self.renovate(
            folder, "--platform=local", "--report-type=file", f"--report-path={report}"
        )
        managers = json.loads(report.read_text())["repositories"]["local"]["packageFiles"]
        found = (one for files in managers.values() for file in files for one in file["deps"])
        chosen = {
            one["depName"]: sorted(new["newValue"] for new in one["updates"])
            for one in found
            if one.get("updates")
        }
        insist(chosen == wanted, "Renovate chose other tags")
        return cost

    def api(self, route: str, body: object = None) -> Any:
        headers = {"authorization": f"token {self.token}", "content-type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return json.load(
            opener.open(urllib.request.Request(f"{self.gitea}/api/v1{route}", data, headers))
        )

    def remote(self, project: str) -> str:
        return f"{self.gitea.replace('//', f'//person:{self.token}@')}/{project}.git"

    def host(self, bare: Path) -> str:
        """Puts a repository on Gitea under a new name, and returns `OWNER/NAME`."""
        settings = {
            "name": self.folder().name.replace("_", "x"),
            "private": True,
            "default_branch": "main",
        }
        project = str(self.api("/user/repos", settings)["full_name"])
        git(bare, "push", "--quiet", self.remote(project), "main")
        self.settle()
        return project

    def settle(self) -> None:
        """Waits until Gitea's queues are idle, so that their work slows no measurement."""
        ticks = Path(f"/proc/{os.environ['IMAGEBUMP_TEST_GITEA_PID']}/stat")
        used = None
        while used != (used := ticks.read_text().rsplit(") ", 1)[1].split()[11:15]):
            time.sleep(1.5)

    def check_pulls(self, fleet: Fleet, project: str) -> None:
        """There is one for each team, and together they leave exactly the updated files."""
        heads = [
            pull["head"]["ref"] for pull in self.api(f"/repos/{project}/pulls?state=open&limit=50")
        ]
        insist(
            len(heads) == len({app.team for app in fleet.apps}),
            f"{len(heads)} pull requests are open",
        )
        clone = self.folder()
        git(clone, "clone", "--quiet", self.remote(project), ".")
        git(clone, "merge", "--quiet", "--no-edit", *(f"origin/{head}" for head in heads))
        changed = git(clone, "diff", "--name-only", "origin/main").split()
        insist(
            {name: (clone / name).read_text() for name in changed} == fleet.updated,
            "the edits differ",
        )


def check_changes(fleet: Fleet, report: Any) -> None:
    changes = (change for automation in report["automations"] for change in automation["changes"])
    chosen = {change["policy"]: change["new"].rsplit(":", 1)[-1] for change in changes}
    wanted = {
        f"{app.team}/{app.name}": app.wanted for app in fleet.apps if app.current != app.wanted
    }
    insist(
        chosen == wanted and not report["diagnostics"],
        f"other tags, or {report['diagnostics'][:2]}",
    )
    insist(
        not any(target["unchecked"] for target in report["targets"]),
        "a platform check was left out",
    )


def check_branch(fleet: Fleet, bare: Path, branch: str) -> None:
    changed = git(bare, "diff", "--name-only", "main", branch).split()
    files = {name: git(bare, "show", f"{branch}:{name}") for name in changed}
    insist(files == fleet.updated, f"the edits on {branch} differ")


def median(costs: list[Cost]) -> Cost:
    """Of each time and of memory. The counts are those of the run that asked most."""
    wall, cpu, mib, floor = (
        statistics.median(getattr(c, name) for c in costs)
        for name in ("wall", "cpu", "mib", "floor")
    )
    most = max(costs, key=lambda cost: cost.registry.total() + cost.forge["api"])
    return Cost(wall, cpu, mib, floor, most.registry, most.forge)
