"""As much of GitHub's API as `gh pr list` and `gh pr create` ask for, on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HOST = "github.localhost"
"""`gh` speaks plain HTTP to this name, and so through a proxy that needs no certificate."""
URL = f"http://{HOST}/acme/shop/pull/1"


class Api(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        opened = self.server.opened
        if "createPullRequest" in request["query"]:
            opened.append(request["variables"]["input"])
            data = {"createPullRequest": {"pullRequest": {"id": "1", "url": URL}}}
        elif "pullRequests(" in request["query"]:
            data = {"repository": {"pullRequests": {"nodes": [{"url": URL, "number": 1} for _ in opened]}}}
        else:
            repository = {"id": "1", "name": "shop", "owner": {"login": "acme"}, "defaultBranchRef": {"name": "trunk"}}
            data = {"repository": repository}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"data": data}).encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def github(folder):
    """Give the variables that point `gh` at the mock, and the list of the pull requests that it opens."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Api) as server:
        server.opened = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        proxy = f"http://127.0.0.1:{server.server_port}"
        env = {"GH_HOST": HOST, "GH_TOKEN": "dummy", "GH_CONFIG_DIR": str(folder), "XDG_STATE_HOME": str(folder)}
        quiet = {"GH_NO_UPDATE_NOTIFIER": "1", "DO_NOT_TRACK": "1"}
        try:
            yield env | quiet | {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "NO_PROXY": "127.0.0.1"}, server.opened
        finally:
            server.shutdown()
