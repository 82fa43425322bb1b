"""A stand-in for GitHub and GitLab with many repositories, none of which has a pull request."""

import asyncio
import gzip
import json
import os
import re
import subprocess
from collections import Counter
from functools import cache
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from bench import git
from servers import listen

GIT_ROUTE = re.compile(r"/acme/repo-(\d+)(?:\.git)?/(info/refs|git-upload-pack)")
SWEPT = re.compile(r'(\w+): repository\(owner: "acme", name: "repo-(\d+)"\)')
PAGE_SIZE = 100


@cache
def upload_pack(bare: Path, request: bytes | None) -> bytes:
    """Real git answers each distinct request once. `None` asks for its greeting."""
    mode = ["--advertise-refs"] if request is None else []
    return subprocess.run(
        ["git", "-c", "uploadpack.allowFilter=true", "upload-pack", "--stateless-rpc", *mode, bare],
        input=request,
        env={"PATH": os.environ["PATH"], "GIT_PROTOCOL": "version=2"},
        capture_output=True,
        check=True,
    ).stdout


class LargeForge:
    """`acme/repo-0` and on, which have the content of each of `contents` in turn."""

    def __init__(self, contents: list[Path], count: int) -> None:
        self.contents, self.count = contents, count
        self.tips = [git(bare, "rev-parse", "main").strip() for bare in contents]
        self.asked: Counter[str] = Counter()
        self.url = f"http://{listen(self._serve)}"

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while True:
            first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            headers = dict(line.lower().split(": ", 1) for line in lines)
            body = await reader.readexactly(int(headers.get("content-length", 0)))
            if headers.get("content-encoding") == "gzip":
                body = gzip.decompress(body)
            kind, reply = self._answer(first.split()[1], body)
            head = f"HTTP/1.1 200 -\r\ncontent-type: {kind}\r\ncontent-length: {len(reply)}\r\n\r\n"
            writer.write(head.encode() + reply)

    def _answer(self, target: str, body: bytes) -> tuple[str, bytes]:
        route = GIT_ROUTE.match(target)
        self.asked["git" if route else "api"] += 1
        if not route:
            return "application/json", json.dumps(self._api(target, body)).encode()
        bare = self.contents[int(route[1]) % len(self.contents)]
        if route[2] == "info/refs":
            return "application/x-git-upload-pack-advertisement", upload_pack(bare, None)
        return "application/x-git-upload-pack-result", upload_pack(bare, body)

    def _api(self, target: str, body: bytes) -> object:
        url = urlsplit(target)
        if url.path.endswith("/user"):
            return {"id": 1, "login": "bot", "username": "bot"}
        if url.path.endswith("/graphql"):
            swept = SWEPT.findall(json.loads(body)["query"])
            return {"data": {alias: self._state(int(number)) for alias, number in swept}}
        if url.path.endswith("/groups/acme/projects"):
            start = (int(parse_qs(url.query)["page"][0]) - 1) * PAGE_SIZE
            quiet = {"last_activity_at": "2024-01-01T00:00:00Z"}
            return [
                {"id": number, "path_with_namespace": f"acme/repo-{number}", **quiet}
                for number in range(self.count)[start : start + PAGE_SIZE]
            ]
        return []

    def _state(self, number: int) -> object:
        main = {"name": "main", "target": {"oid": self.tips[number % len(self.tips)]}}
        return {
            "isArchived": False,
            "defaultBranchRef": main,
            "b0": main,
            "memory": None,
            "refs": {"totalCount": 0, "nodes": []},
            "pullRequests": {"nodes": []},
        }
