"""A registry stand-in and a relay before Gitea, on loopback. Both count their requests."""

import asyncio
import bisect
import hashlib
import json
import re
import threading
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache
from urllib.parse import parse_qs, urlsplit

Handler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]
Answer = tuple[int, dict[str, str], bytes]

PAGE_SIZE = 1000
OCI = "application/vnd.oci.image"
ROUTE = re.compile(r"/v2/(.+)/(tags|manifests|blobs)/([^/]+)")
REQUEST_LINE = re.compile(rb"([A-Z]+) (/\S*) HTTP/1\.1\r\n")


def listen(handler: Handler) -> str:
    """Serves on a thread until the process ends, and returns `HOST:PORT`."""

    async def quietly(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(ConnectionError, asyncio.IncompleteReadError):
            await handler(reader, writer)
        writer.close()

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(quietly, "127.0.0.1", 0, backlog=1024))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return f"127.0.0.1:{server.sockets[0].getsockname()[1]}"


class Work:
    """The spans of time in which a server had a request in hand."""

    def __init__(self) -> None:
        self.spans: list[list[float]] = []

    def begin(self) -> list[float]:
        """The caller moves the span's end."""
        self.spans.append(span := [time.perf_counter()] * 2)
        return span

    def take_seconds(self) -> float:
        """The time that one or more of them cover."""
        total, covered = 0.0, 0.0
        for start, end in sorted(self.spans):
            total, covered = total + max(0, end - max(start, covered)), max(covered, end)
        self.spans = []
        return total


WORK = Work()


class Registry:
    """Each tag is an index of two platforms. It needs no token."""

    def __init__(self) -> None:
        self.tags: dict[str, list[str]] = {}
        self.chart_index = b""
        self.latency = 0.0
        self.asked: Counter[str] = Counter()
        self.contents: dict[str, tuple[str, bytes]] = {}
        self.index_of = cache(self._make_index)
        self.host = listen(self._serve)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # A client may try TLS first.
        while (first := await reader.readexactly(1)).isalpha():
            method, target, _ = (first + await reader.readuntil(b"\r\n\r\n")).decode().split(" ", 2)
            span = WORK.begin()
            status, headers, body = self._answer(method, target)
            if self.latency:
                await asyncio.sleep(self.latency)
            lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
            head = f"HTTP/1.1 {status} -\r\n{lines}content-length: {len(body)}\r\n\r\n"
            writer.write(head.encode() + (b"" if method == "HEAD" else body))
            span[1] = time.perf_counter()

    def _answer(self, method: str, target: str) -> Answer:
        url = urlsplit(target)
        if url.path == "/charts/index.yaml":
            self.asked["index"] += 1
            return 200, {}, self.chart_index
        route = ROUTE.fullmatch(url.path)
        if not route:
            self.asked["ping" if url.path == "/v2/" else "other"] += 1
            return (200 if url.path == "/v2/" else 404), {}, b"{}"
        name, kind, reference = route.groups()
        tags, query = self.tags.get(name, []), parse_qs(url.query)
        self.asked["head" if method == "HEAD" else "page" if "last" in query else kind] += 1
        if kind == "tags":
            start = bisect.bisect_right(tags, query.get("last", [""])[0])
            size = min(int(query.get("n", [PAGE_SIZE])[0]), PAGE_SIZE)
            page, headers = tags[start : start + size], {"content-type": "application/json"}
            if start + size < len(tags):
                headers["link"] = f'<{url.path}?n={size}&last={page[-1]}>; rel="next"'
            return 200, headers, json.dumps({"name": name, "tags": page}).encode()
        at = bisect.bisect_left(tags, reference)
        digest = self.index_of(name, reference) if tags[at : at + 1] == [reference] else reference
        if digest not in self.contents:
            return 404, {}, b'{"errors": [{"code": "MANIFEST_UNKNOWN"}]}'
        media_type, body = self.contents[digest]
        return 200, {"content-type": media_type, "docker-content-digest": digest}, body

    def _keep(self, kind: str, content: dict[str, object]) -> dict[str, object]:
        media_type = f"{OCI}.{kind}.v1+json"
        body = json.dumps({"schemaVersion": 2, "mediaType": media_type, **content}).encode()
        digest = f"sha256:{hashlib.sha256(body).hexdigest()}"
        self.contents[digest] = (media_type, body)
        return {"mediaType": media_type, "digest": digest, "size": len(body)}

    def _make_index(self, name: str, tag: str) -> str:
        manifests = []
        for architecture in ("amd64", "arm64"):
            platform = {"os": "linux", "architecture": architecture}
            settings = {"Labels": {"name": name, "version": tag}}
            config = self._keep(
                "config", {**platform, "created": "2025-01-01T00:00:00Z", "config": settings}
            )
            image = self._keep("manifest", {"config": config, "layers": []})
            manifests.append({**image, "platform": platform})
        return str(self._keep("index", {"manifests": manifests})["digest"])


class Relay:
    """Passes bytes on, and counts `api` calls, `git` requests and the `writes` among both."""

    def __init__(self, upstream: str) -> None:
        self.upstream = urlsplit(upstream)
        self.asked: Counter[str] = Counter()
        self.url = f"http://{listen(self._serve)}"

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        answers, onward = await asyncio.open_connection(self.upstream.hostname, self.upstream.port)
        span = [0.0, 0.0]

        def ask(data: bytes) -> None:
            nonlocal span
            if request := REQUEST_LINE.match(data):
                span = WORK.begin()
                self._count(*request.groups())

        def answer(data: bytes) -> None:
            span[1] = time.perf_counter()
            self.asked["bytes"] += len(data)

        await asyncio.gather(self._pass(reader, onward, ask), self._pass(answers, writer, answer))

    @staticmethod
    async def _pass(
        reader: asyncio.StreamReader, writer: asyncio.StreamWriter, note: Callable[[bytes], None]
    ) -> None:
        with suppress(ConnectionError):
            while data := await reader.read(1 << 16):
                note(data)
                writer.write(data)
                await writer.drain()
        writer.close()

    def _count(self, method: bytes, path: bytes) -> None:
        self.asked["api" if path.startswith(b"/api/") else "git"] += 1
        self.asked["writes"] += method != b"GET" and not path.endswith(b"/git-upload-pack")
