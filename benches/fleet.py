"""Repositories to measure on, with their right answers. The same call gives the same bytes."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from pathlib import Path

Files = dict[str, str]

TAGS_EACH = 300
IMAGE_API = "image.toolkit.fluxcd.io/v1"
RANGES = {"any": ">=1.0.0", "major": ">=2.0.0 <3.0.0", "minor": "2.9.x"}
KINDS = ["any", "build", "major", "major", "build", "minor", "major", "any", "build", "major"]


@dataclass(frozen=True)
class App:
    number: int
    team: str
    name: str
    image: str
    kind: str
    current: str
    wanted: str

    def marker(self, part: str = "") -> str:
        return f'# {{"$imagepolicy": "{self.team}:{self.name}{part}"}}'


@dataclass
class Fleet:
    apps: list[App] = field(default_factory=list)
    files: Files = field(default_factory=dict)
    updated: Files = field(default_factory=dict)
    """The files that a full update changes, as it leaves them."""
    tags: dict[str, list[str]] = field(default_factory=dict)

    @property
    def bumps(self) -> dict[str, str]:
        return {app.image: app.wanted for app in self.apps if app.current != app.wanted}

    def write(self, folder: Path) -> Path:
        for name, text in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        return folder


def noise(*seed: object) -> str:
    return hashlib.sha256(repr(seed).encode()).hexdigest()


def history(number: int, kind: str) -> tuple[list[str], list[str]]:
    """All tags of an image, and those that its policy accepts, oldest first."""
    if kind == "build":
        branches = ["pr-7" if n % 4 == 0 else "main" for n in range(TAGS_EACH - 1)]
        tags = [
            f"{branch}-c{noise(number, n)[:7]}-{1_690_000_000 + 40_000 * n + number}"
            for n, branch in enumerate(branches)
        ]
        return [*tags, "latest"], [tag for tag in tags if tag.startswith("main")]
    minors = range(12 + number % 3)
    releases = [f"{a}.{b}.{c}" for a in (1, 2, 3) for b in minors for c in range(5)]
    tags = [*releases, "latest", "2.9.50-rc.1", "2.50.0-rc.1", "4.0.0-alpha.1"]
    tags += [f"git-{noise(number, n)[:12]}" for n in range(TAGS_EACH - len(tags))]
    prefix = {"any": "", "major": "2.", "minor": "2.9."}[kind]
    return tags, [tag for tag in releases if tag.startswith(prefix)]


def manifest(api: str, kind: str, name: str, body: str, namespace: str = "") -> str:
    scope = f"  namespace: {namespace}\n" if namespace else ""
    return f"---\napiVersion: {api}\nkind: {kind}\nmetadata:\n  name: {name}\n{scope}{body}"


def kustomization(resources: list[str], more: str = "") -> str:
    listed = "".join(f"  - {name}\n" for name in sorted(resources))
    head = "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n"
    return f"{head}resources:\n{listed}{more}"


def image_objects(app: App, version_range: str = "") -> str:
    if app.kind == "build":
        rule = "  filterTags:\n    pattern: '^main-[a-f0-9]+-(?P<at>[0-9]+)$'\n    extract: '$at'\n"
        rule += "  policy:\n    numerical:\n      order: asc\n"
    else:
        rule = f"  policy:\n    semver:\n      range: '{version_range or RANGES[app.kind]}'\n"
    source = f"spec:\n  interval: 5m\n  image: {app.image}\n  insecure: true\n"
    policy = f"spec:\n  imageRepositoryRef:\n    name: {app.name}\n{rule}"
    return manifest(IMAGE_API, "ImageRepository", app.name, source, app.team) + manifest(
        IMAGE_API, "ImagePolicy", app.name, policy, app.team
    )


def deployment(name: str, image: str) -> str:
    body = f"""spec:
  replicas: 3
  selector:
    matchLabels:
      app: {name}
  template:
    metadata:
      labels:
        app: {name}
    spec:
      serviceAccountName: {name}
      containers:
        - name: main
          image: {image}
          envFrom:
            - configMapRef:
                name: {name}
          ports:
            - {{name: http, containerPort: 8000}}
          livenessProbe:
            httpGet: {{path: /health, port: http}}
          resources:
            requests: {{cpu: 50m, memory: 64Mi}} # measured under load
            limits: {{memory: 256Mi}}
"""
    return manifest("apps/v1", "Deployment", name, body)


def marked_files(app: App, tag: str, others: list[str]) -> Files:
    """A third each: a Deployment's image, a kustomization's newTag, a HelmRelease's values."""
    images = ""
    if app.number % 3 == 0:
        files = {"deployment.yaml": deployment(app.name, f"{app.image}:{tag} {app.marker()}")}
    elif app.number % 3 == 1:
        files = {"deployment.yaml": deployment(app.name, app.image)}
        images = f"images:\n  - name: {app.image}\n    newTag: {tag} {app.marker(':tag')}\n"
    else:
        body = f"""spec:
  interval: 1h
  chart:
    spec:
      chart: ./charts/app
      sourceRef:
        kind: GitRepository
        name: flux-system
        namespace: flux-system
  values:
    image:
      repository: {app.image} {app.marker(":name")}
      tag: "{tag}" {app.marker(":tag")}
    autoscaling:
      maxReplicas: 6
"""
        files = {
            "release.yaml": manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", app.name, body)
        }
    listing = kustomization([*files, *others], f"namespace: {app.team}\n{images}")
    return files | {"kustomization.yaml": listing}


def filler(name: str, number: int) -> str:
    """An object without an image: about 1 kB, and one in 50 a dashboard of 40 kB."""
    if number % 50 == 49:
        panels = [{"id": n, "query": noise(name, n), "unit": noise(n)} for n in range(170)]
        lines = json.dumps(panels, indent=2).splitlines()
        body = "data:\n  board.json: |\n" + "".join(f"    {line}\n" for line in lines)
        return manifest("v1", "ConfigMap", name, body)
    rows = range(3 + number % 28)
    if number % 3 == 0:
        body = "".join(f'  OPTION_{n}: "{noise(name, n)}"\n' for n in rows)
        return manifest("v1", "ConfigMap", name, f"data:\n{body}")
    if number % 3 == 1:
        body = "".join(f"    - name: port-{n}\n      port: {9000 + n}\n" for n in rows)
        return manifest("v1", "Service", name, f"spec:\n  ports:\n{body}")
    rule = "    - matches:\n        - path: {{value: /{}}}\n      backendRefs: [{{name: {}}}]\n"
    body = "".join(rule.format(noise(name, n)[:12], name) for n in rows)
    return manifest("gateway.networking.k8s.io/v1", "HTTPRoute", name, f"spec:\n  rules:\n{body}")


def source() -> str:
    body = "spec:\n  url: https://git.example.com/acme/fleet\n  ref:\n    branch: main\n"
    return manifest(
        "source.toolkit.fluxcd.io/v1", "GitRepository", "flux-system", body, "flux-system"
    )


def follows(name: str, path: str) -> str:
    body = (
        f"spec:\n  path: ./{path}\n  sourceRef:\n    kind: GitRepository\n    name: flux-system\n"
    )
    return manifest("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, body, "flux-system")


def automation(team: str, path: str) -> str:
    reference = "{kind: GitRepository, name: flux-system, namespace: flux-system}"
    body = f"spec:\n  interval: 5m\n  sourceRef: {reference}\n  update:\n    path: ./{path}\n"
    return manifest(IMAGE_API, "ImageUpdateAutomation", team, body, team)


def add_apps(fleet: Fleet, host: str, numbers: list[int], per_team: int, fillers: int) -> None:
    """Every fourth image is up to date."""
    for index, number in enumerate(numbers):
        kind, team, name = KINDS[number % 10], f"team-{index // per_team}", f"app-{number}"
        tags, accepted = history(number, kind)
        current = accepted[-1 if number % 4 == 0 else -2]
        app = App(number, team, name, f"{host}/acme/{name}", kind, current, accepted[-1])
        fleet.apps.append(app)
        fleet.tags[f"acme/{name}"] = sorted(tags)
        others = {
            f"part-{n}.yaml": filler(f"{name}-{n}", n) for n in range(index, fillers, len(numbers))
        }
        others["image.yaml"] = image_objects(app)
        old, new = (marked_files(app, tag, list(others)) for tag in (app.current, app.wanted))
        folder = f"teams/{team}/{name}"
        fleet.files |= {f"{folder}/{file}": text for file, text in (others | old).items()}
        fleet.updated |= {
            f"{folder}/{file}": text for file, text in new.items() if text != old[file]
        }


def teams(host: str, numbers: list[int], automations: int, files: int) -> Fleet:
    """One cluster. A team is a folder, a Flux Kustomization and an automation."""
    fleet = Fleet(files={"clusters/main/sync.yaml": source()})
    for team in (f"team-{n}" for n in range(automations)):
        objects = follows(team, f"teams/{team}") + automation(team, f"teams/{team}")
        fleet.files[f"clusters/main/{team}.yaml"] = objects
    fillers = files - len(fleet.files) - 3 * len(numbers)
    add_apps(fleet, host, numbers, len(numbers) // automations, fillers)
    return fleet


def sized(host: str, scale: int) -> Fleet:
    """1 is medium, and 10 is large."""
    return teams(host, list(range(200 * scale)), 10 * scale, 2000 * scale)


def clusters(host: str, count: int, files: int) -> Fleet:
    """Clusters that apply the same 200 apps, each through an overlay with a patch of its own."""
    fleet = Fleet()
    for name in (f"cluster-{n}" for n in range(count)):
        patch = f"[{{op: add, path: /spec/interval, value: {len(name)}m}}]"
        more = f"labels:\n  - pairs: {{cluster: {name}}}\n"
        more += f"patches:\n  - target: {{kind: ImageRepository}}\n    patch: '{patch}'\n"
        fleet.files[f"overlays/{name}/kustomization.yaml"] = kustomization(["../../teams"], more)
        fleet.files[f"clusters/{name}/sync.yaml"] = source() + follows(
            "flux-system", f"clusters/{name}"
        )
        fleet.files[f"clusters/{name}/apps.yaml"] = follows("apps", f"overlays/{name}")
    fleet.files["teams/automations.yaml"] = "".join(
        automation(f"team-{n}", f"teams/team-{n}") for n in range(10)
    )
    add_apps(fleet, host, list(range(200)), 20, files - len(fleet.files) - 601)
    folders = [f"{app.team}/{app.name}" for app in fleet.apps]
    fleet.files["teams/kustomization.yaml"] = kustomization([*folders, "automations.yaml"])
    return fleet


def add_simple(fleet: Fleet, host: str, name: str, image: int) -> App:
    """An app in `flux-system` whose image has one newer tag."""
    app = App(image, "flux-system", name, f"{host}/acme/app-{image}", "any", "1.0.0", "1.1.0")
    fleet.apps.append(app)
    fleet.tags[f"acme/app-{image}"] = [app.current, app.wanted]
    return app


def marked(app: App, marker: str = "") -> str:
    return deployment(app.name, f"{app.image}:{app.current} {marker or app.marker()}")


def own_clusters(host: str, count: int) -> Fleet:
    """Clusters that each have their own automation, and 50 apps with policies of the same names."""
    fleet = Fleet()
    for folder in (f"clusters/cluster-{n}" for n in range(count)):
        fleet.files[f"{folder}/sync.yaml"] = (
            source() + follows("flux-system", folder) + automation("flux-system", folder)
        )
        for app in (add_simple(fleet, host, f"app-{n}", n) for n in range(50)):
            fleet.files[f"{folder}/{app.name}.yaml"] = image_objects(app) + marked(app)
    return fleet


def overlays(host: str, count: int) -> Fleet:
    """Overlays that no cluster applies. Each patches the base's policy and has a marker for it."""
    fleet = Fleet(files={"base/kustomization.yaml": kustomization(["images.yaml"])})
    for number in range(count):
        app = add_simple(fleet, host, "web", 0)
        patch = f'[{{op: add, path: /spec/policy/semver/range, value: "<{number + 2}"}}]'
        more = f"patches:\n  - target: {{kind: ImagePolicy}}\n    patch: '{patch}'\n"
        folder = f"overlays/overlay-{number}"
        fleet.files[f"{folder}/kustomization.yaml"] = kustomization(
            ["../../base", "web.yaml"], more
        )
        fleet.files[f"{folder}/web.yaml"] = marked(app)
        fleet.files["base/images.yaml"] = image_objects(app) + automation("flux-system", ".")
    return fleet


def misspelt(host: str, count: int) -> Fleet:
    """As many policies as markers, and a slip in every marker."""
    fleet = Fleet()
    for app in (add_simple(fleet, host, f"service-{noise(n)[:12]}", n) for n in range(count)):
        slip = app.marker().replace("service", "servce")
        fleet.files[f"apps/{app.name}.yaml"] = image_objects(app) + marked(app, slip)
    return fleet


def many_tags(host: str) -> Fleet:
    """One image with 100,000 tags, and a policy for each of 20 major versions."""
    tags = [f"{a}.{b}.{c}" for a in range(1, 21) for b in range(100) for c in range(50)]
    fleet = Fleet(tags={"acme/busy": sorted(tags)})
    for major in range(1, 21):
        app = App(
            0, "team", f"v{major}", f"{host}/acme/busy", "major", f"{major}.0.0", f"{major}.99.49"
        )
        fleet.apps.append(app)
        value = deployment(app.name, f"{app.image}:{app.current} {app.marker()}")
        fleet.files[f"{app.name}.yaml"] = image_objects(app, f"{major}.x") + value
    return fleet


def unmarked(marked: Fleet) -> tuple[Files, dict[str, list[str]]]:
    """The same files without markers and image objects, and each image's two updates."""
    files = {".imagebump.yaml": "follow: all\n"}
    for name, text in marked.files.items():
        kept = (part for part in text.split("---\n") if IMAGE_API not in part)
        files[name] = re.sub(r' # \{"\$imagepolicy".*', "", "---\n".join(kept))
    updates = {}
    for app in marked.apps:
        later = history(app.number, "build" if app.kind == "build" else "any")[1]
        later = later[later.index(app.current) + 1 :]
        routine = [tag for tag in later if tag[:2] == app.current[:2]]
        updates[app.image] = routine[-1:] + [tag for tag in later if tag not in routine][-1:]
    return files, {image: tags for image, tags in updates.items() if tags}
