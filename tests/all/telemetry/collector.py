"""An OTLP collector on loopback, which decodes with OpenTelemetry's own protobuf classes.

It logs its port and then each span, as JSON lines. With a certificate and its key as arguments, it speaks TLS.
Under /busy it refuses every other request, and under /silent it never answers.
"""

import gzip
import itertools
import json
import os
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

refusals = itertools.cycle([True, False])


def log(**fields):
    os.write(2, f"{json.dumps(fields)}\n".encode())


def plain(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


class Collector(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        if self.path.startswith("/silent"):
            log(message="kept waiting")
            threading.Event().wait()
        is_refused = self.path.startswith("/busy") and next(refusals)
        if not is_refused:
            self.record(gzip.decompress(body) if self.headers["content-encoding"] == "gzip" else body)
        self.send_response(503 if is_refused else 200)
        self.send_header("content-length", "0")
        self.end_headers()

    def record(self, body):
        for batch in ExportTraceServiceRequest.FromString(body).resource_spans:
            for scoped in batch.scope_spans:
                for span in scoped.spans:
                    log(
                        name=span.name,
                        kind=span.SpanKind.Name(span.kind),
                        trace=span.trace_id.hex(),
                        id=span.span_id.hex(),
                        parent=span.parent_span_id.hex(),
                        state=span.trace_state,
                        flags=span.flags,
                        links=[link.span_id.hex() for link in span.links],
                        start=span.start_time_unix_nano,
                        end=span.end_time_unix_nano,
                        failed=span.status.code == span.status.STATUS_CODE_ERROR,
                        attributes=plain(span.attributes),
                        scope=scoped.scope.name,
                        resource=plain(batch.resource.attributes),
                        path=self.path,
                        headers=dict(self.headers),
                    )

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Collector)
if sys.argv[1:]:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*sys.argv[1:])
    server.socket = tls.wrap_socket(server.socket, server_side=True)
log(port=server.server_port)
server.serve_forever()
