"""A proxy on loopback that makes the S3 server behind it misbehave."""

import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


@contextmanager
def faulty_proxy(port, choose_fault):
    """Yields its port. `choose_fault(method, path)` gives None, busy, deny, stall or lose_answer."""

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            fault = choose_fault(self.command, self.path)
            if fault in ("busy", "deny"):
                return self.answer(503 if fault == "busy" else 403, [("Content-Length", "0")], b"")
            if fault == "stall":
                time.sleep(2)
            with closing(HTTPConnection("127.0.0.1", port)) as server:
                server.request(self.command, self.path, body, dict(self.headers))
                response = server.getresponse()
                content = response.read()
            if fault == "lose_answer":
                return self.answer(500, [("Content-Length", "0")], b"")
            headers = [header for header in response.getheaders() if header[0] != "Transfer-Encoding"]
            return self.answer(response.status, headers, content)

        def answer(self, status, headers, content):
            self.send_response_only(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False) as proxy:
        proxy.request_queue_size = 128
        proxy.server_bind()
        proxy.server_activate()
        Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield proxy.server_port
        finally:
            proxy.shutdown()
