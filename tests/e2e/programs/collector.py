"""collector.py STATUS...: takes OTLP/HTTP on loopback, and answers with each status in turn.

It prints each request as a line of JSON, decoded with OpenTelemetry's own schema. The status
"hang" never answers, and "reject" is a partial success. The last one stays.
"""
import gzip
import http.server
import json
import sys
import time

from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as schema

statuses = sys.argv[1:]


def attributes(owner):
    return {each.key: getattr(each.value, each.value.WhichOneof("value"))
            for each in owner.attributes}


def decode(body):
    request = schema.ExportTraceServiceRequest.FromString(body)
    size = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == size
    return [{"name": span.name, "trace": span.trace_id.hex(), "parent": span.parent_span_id.hex(),
             "start": span.start_time_unix_nano, "end": span.end_time_unix_nano,
             **attributes(group.resource), **attributes(span)}
            for group in request.resource_spans for scope in group.scope_spans
            for span in scope.spans]


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        spans = decode(gzip.decompress(body) if self.headers["Content-Encoding"] else body)
        status = statuses.pop(0) if len(statuses) > 1 else statuses[0]
        print(json.dumps({"status": status, "path": self.path, "time": time.monotonic_ns(),
                          "size": len(body), "headers": dict(self.headers), "spans": spans}),
              flush=True)
        answer = schema.ExportTraceServiceResponse()
        if status == "hang":
            time.sleep(1000)
        if status == "reject":
            answer.partial_success.rejected_spans = len(spans)
        self.send_response(200 if status == "reject" else int(status))
        self.send_header("Retry-After", "2")
        self.end_headers()
        self.wfile.write(answer.SerializeToString())


server = http.server.ThreadingHTTPServer(("127.0.0.1", 4318), Handler)
print("ready", file=sys.stderr, flush=True)
server.serve_forever()
