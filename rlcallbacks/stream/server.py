"""One port that serves the viewer page and the stream, from one background thread."""

import asyncio
import socket
from collections import deque
from collections.abc import Coroutine
from concurrent.futures import Future
from functools import partial
from http import HTTPStatus
from importlib.resources import files
from pathlib import PurePath
from typing import Any, cast

from websockets.asyncio.server import Server, ServerConnection, serve
from websockets.datastructures import Headers
from websockets.http11 import Request, Response

from ..worker import Worker
from . import protocol
from .access import Gate
from .audience import Audience, Viewer

MAX_WAITING_JOBS = 64
# How long the end of a run waits for viewers to take their last frames.
CLOSING_SECONDS = 1.0

_CONTENT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_PAGE_HEADERS = {
    "Cache-Control": "no-store",
    "Connection": "close",
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class StreamServer:
    def __init__(self, listener: socket.socket, gate: Gate, audience: Audience) -> None:
        self._gate, self._audience = gate, audience
        self._files = {
            "/" if file.name == "index.html" else f"/{file.name}": (_CONTENT_TYPES[suffix], file.read_bytes())
            for file in files(__package__).iterdir()
            if (suffix := PurePath(file.name).suffix) in _CONTENT_TYPES
        }
        self._jobs: deque[Future[None]] = deque()
        self._loop = asyncio.new_event_loop()
        self._worker = Worker("frame streamer", finish=self._loop.close)
        self._worker.submit(self._loop.run_forever)
        self._server = asyncio.run_coroutine_threadsafe(self._start(listener), self._loop).result()

    def submit(self, job: Coroutine[Any, Any, None]) -> None:
        """Run one of the audience's jobs, in order, and raise the errors of earlier ones.

        This can wait for the encoder, but never for a viewer.
        """
        self._jobs.append(asyncio.run_coroutine_threadsafe(job, self._loop))
        while self._jobs and (self._jobs[0].done() or len(self._jobs) > MAX_WAITING_JOBS):
            self._jobs.popleft().result()

    def close(self) -> None:
        try:
            self.submit(self._stop())
        finally:
            failures = [job.exception() for job in self._jobs]
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._worker.close()
        for failure in filter(None, failures):
            raise failure

    async def _start(self, listener: socket.socket) -> Server:
        return await serve(
            self._audience.attend,
            sock=listener,
            create_connection=cast(type[Viewer], partial(Viewer, self._audience)),
            process_request=self._answer,
            # Pictures are compressed once for everyone.
            compression=None,
            server_header=None,
            # A receiver that is busy with its own work answers no pings, and is welcome all the same.
            ping_interval=None,
            close_timeout=CLOSING_SECONDS,
            max_size=protocol.MAX_REQUEST_BYTES,
            write_limit=protocol.MAX_BACKLOG_BYTES,
        )

    async def _stop(self) -> None:
        self._audience.end()
        self._server.close()
        closed = asyncio.ensure_future(self._server.wait_closed())
        # Browsers keep spare connections on which they have asked for nothing.
        self._abort([viewer for viewer in self._audience.sockets if viewer.request is None])
        while not (await asyncio.wait([closed], timeout=CLOSING_SECONDS))[0]:
            self._abort(list(self._audience.sockets))

    @staticmethod
    def _abort(viewers: list[Viewer]) -> None:
        for viewer in viewers:
            viewer.transport.abort()

    def _answer(self, connection: ServerConnection, request: Request) -> Response | None:
        """A file or a refusal; None lets the WebSocket open."""
        path = request.path.partition("?")[0]
        # The page's scripts and styles are the same for every run, and are fetched without its token.
        if refusal := self._gate.refusal(request, needs_token=path == "/" or path not in self._files):
            return connection.respond(HTTPStatus.FORBIDDEN, refusal + "\n")
        if path in (protocol.LIVE_PATH, protocol.FRAMES_PATH):
            return None
        if path not in self._files:
            return connection.respond(HTTPStatus.NOT_FOUND, f"Not found. This is stream version {protocol.VERSION}.\n")
        kind, body = self._files[path]
        headers = Headers(_PAGE_HEADERS | {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))})
        return Response(HTTPStatus.OK, "OK", headers, body)
