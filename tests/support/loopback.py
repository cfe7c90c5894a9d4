"""Serves an object with botocore-shaped methods on loopback, in the wire protocol of botocore's model."""

import json
import re
import threading
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import botocore.session
from botocore import xform_name
from botocore.exceptions import ClientError


@cache
def service_model(service):
    return botocore.session.get_session().get_service_model(service)


def refusal(code, message, operation="", status=400):
    answer = {"Error": {"Code": code, "Message": message}, "ResponseMetadata": {"HTTPStatusCode": status}}
    return ClientError(answer, operation)


@contextmanager
def serving(service, handle):
    """Yields the URL. `handle(method_name, arguments, access_key)` returns the answer or raises ClientError."""
    model = service_model(service)

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            name, arguments = _route(model, self)
            key = re.search(r"Credential=([^/]+)", self.headers["Authorization"])[1]
            try:
                status, kind, reply = 200, "", handle(xform_name(name), arguments | json.loads(body or "{}"), key)
            except ClientError as error:
                status, kind = error.response["ResponseMetadata"]["HTTPStatusCode"], error.response["Error"]["Code"]
                reply = {"__type": kind, "Message": error.response["Error"]["Message"]}
            content = json.dumps(reply, default=lambda time: time.timestamp()).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            if kind:
                self.send_header("x-amzn-ErrorType", kind)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _route(model, request):
    if target := request.headers.get("X-Amz-Target"):
        return target.partition(".")[2], {}
    url = urlsplit(request.path)
    for operation in map(model.operation_model, model.operation_names):
        pattern = re.sub(r"\{(\w+)\+?\}", r"(?P<\1>[^/]+)", operation.http["requestUri"].partition("?")[0])
        if operation.http["method"] == request.command and (found := re.fullmatch(pattern, url.path)):
            sent = {name: unquote(value) for name, value in found.groupdict().items()} | dict(parse_qsl(url.query))
            arguments = {}
            for name, shape in operation.input_shape.members.items():
                if (value := sent.get(shape.serialization.get("name", name))) is not None:
                    arguments[name] = int(value) if shape.type_name == "integer" else value
            return operation.name, arguments
    raise LookupError(f"{model.service_name} has no {request.command} {url.path}")
