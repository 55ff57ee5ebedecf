"""A loopback mock of the CDS, the ADS and Earthdata."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pandas as pd

KEY, TOKEN = "made-up-key", "made-up-token"
CONTENT = b"\x89HDF" + bytes(range(256)) * 8


class RequestHandler(BaseHTTPRequestHandler):
    """The data stores' job protocol, and Earthdata's granule search."""

    def log_message(self, *_):
        pass

    def reply(self, body, status=200, headers=(), cut=False):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for header in [("Content-Length", len(body)), *headers]:
            self.send_header(*header)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[: len(body) // 2] if cut else body)

    def answer(self):
        server, url = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.calls.append(url.path)
        fault = next((fault for text, fault in server.faults.items() if text in url.path), None)
        if fault:
            return fault(self)
        _, store, *rest = url.path.split("/")
        if store == "files":
            return self.reply(CONTENT)
        if store == "search":
            return self.search(parse_qs(url.query))
        if rest[-1] == "messages":
            return self.reply({"messages": []})
        if self.headers["PRIVATE-TOKEN"] != KEY:
            return self.reply({"title": f"Unknown token {self.headers['PRIVATE-TOKEN']}"}, 401)
        if rest[-1] == "execution":
            server.jobs.append((store, rest[-2], json.loads(body)["inputs"]))
            job = f"{server.url}/{store}/retrieve/v1/jobs/{len(server.jobs)}"
            return self.reply({"links": [{"rel": "monitor", "href": job}]}, 201)
        if rest[-1] == "results":
            file = {"href": f"/files/job{rest[-2]}", "file:size": len(CONTENT)}
            return self.reply({"asset": {"value": file}})
        return self.reply({"status": "successful"})

    do_GET = do_HEAD = do_POST = answer

    def search(self, query):
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.reply({"errors": [f"Bad {self.headers['Authorization']}"]}, 401)
        self.server.searches.append(query)
        first, last = query["temporal[]"][0].split(",")
        days = pd.date_range(first, last) if query["short_name"] == ["OMHCHOd"] else []
        names = [f"OMHCHOd_{day:%Ym%m%d}_v{query['version'][0]}.nc" for day in days]
        links = [{"Type": "GET DATA", "URL": f"{self.server.url}/files/{name}"} for name in names]
        items = [{"meta": {}, "umm": {"RelatedUrls": [link]}} for link in links]
        after = "cmr-search-after" in self.headers  # the page after the only one
        headers = [("CMR-Hits", len(items)), ("CMR-Search-After", "1")]
        return self.reply({"items": [] if after else items}, headers=headers)


@contextmanager
def serve_downloads():
    """Yield a running server. Its `environment` directs `zoo download` to it."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), RequestHandler)
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.calls, server.jobs, server.searches, server.faults = [], [], [], {}
    server.environment = {
        "ZOO_CDS_URL": f"{server.url}/cds",
        "ZOO_ADS_URL": f"{server.url}/ads",
        "ZOO_EARTHDATA_URL": f"{server.url}/search",
        "CDSAPI_KEY": KEY,
        "EARTHDATA_TOKEN": TOKEN,
        "no_proxy": "*",
    }
    threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
