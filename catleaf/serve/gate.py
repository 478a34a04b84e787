"""What happens around every request: it is admitted or refused, counted, and heard to its end."""

import time
from collections.abc import Collection
from dataclasses import dataclass

import anyio
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from catleaf.serve.access import refusal_of
from catleaf.serve.metrics import Metrics

_LINGER_SECONDS = 5


@dataclass
class Gate:
    app: ASGIApp
    token: str | None
    metrics: Metrics
    routes: Collection[str]
    # Anyone may ask these, and `scope["admitted"]` says who has.
    public: Collection[str]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, path, headers = time.perf_counter(), scope["path"], Headers(scope=scope)
        app, refusal = self.app, refusal_of(headers, self.token)
        if refusal and path not in self.public:
            challenge = {"WWW-Authenticate": "Bearer"} if refusal.status == 401 else None
            app = JSONResponse({"error": str(refusal)}, refusal.status, challenge)
        unread = "transfer-encoding" in headers or headers.get("content-length", "0") != "0"

        async def listen() -> Message:
            nonlocal unread
            message = await receive()
            unread = message.get("more_body", False)
            return message

        async def tell(message: Message) -> None:
            if message["type"] == "http.response.start":
                self.metrics.requests.labels(path if path in self.routes else "other", message["status"]).inc()
                if path == "/predict" and message["status"] == 200:
                    self.metrics.seconds.observe(time.perf_counter() - started)
            elif unread and not message.get("more_body"):
                # The answer goes at once. But closing on a client that is still sending would destroy it unread.
                await send({**message, "more_body": True})
                with anyio.move_on_after(_LINGER_SECONDS):
                    while unread:
                        await listen()
                message = {"type": "http.response.body"}
            await send(message)

        await app({**scope, "admitted": refusal is None}, listen, tell)
