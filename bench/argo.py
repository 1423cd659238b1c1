"""A stand-in for Argo CD's API, with a recorded Application for each file. It applies a commit when told to."""

import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from rig import ROOT

REPOSITORY = "http://127.0.0.1/remote.git"


class Argo(ThreadingHTTPServer):
    def __init__(self, files: list[str], revision: str) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        application = json.loads((ROOT / "tests/golden/argo/synced.json").read_text())
        application["metadata"] = {"name": "@NAME@"}
        application["spec"]["sources"][0]["helm"]["valueFiles"] = ["$values/@FILE@"]
        application["spec"]["sources"][1]["repoURL"] = REPOSITORY
        application["status"]["sync"]["revisions"][1] = "@REVISION@"
        self.event = f"data: {json.dumps({'result': {'type': 'MODIFIED', 'application': application}})}\n\n"
        self.names = {file: file.replace("/", "-") for file in files}
        self.events: queue.Queue[str] = queue.Queue()
        self.sync(files, revision)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request: object, client_address: object) -> None:
        """A stream ends when the daemon does."""

    def settings(self) -> dict[str, str]:
        return {"ARGO__URL": f"http://127.0.0.1:{self.server_port}", "ARGO__REPO_URL": REPOSITORY}

    def sync(self, files: list[str], revision: str) -> None:
        event = self.event.replace("@REVISION@", revision)
        self.events.put("".join(event.replace("@NAME@", self.names[file]).replace("@FILE@", file) for file in files))


class Handler(BaseHTTPRequestHandler):
    server: Argo

    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        if "/stream/" not in self.path:
            items = [{"metadata": {"name": name}} for name in self.server.names.values()]
            self.wfile.write(json.dumps({"items": items}).encode())
            return
        while True:
            try:
                self.wfile.write(self.server.events.get(timeout=15).encode())
            except queue.Empty:
                self.wfile.write(b":\n")

    def log_message(self, format: str, *args: object) -> None:
        pass
