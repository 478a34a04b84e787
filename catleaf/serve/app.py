"""The routes."""

from dataclasses import asdict
from functools import partial
from importlib.resources import files
from typing import Any

import anyio
from prometheus_client import generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from catleaf.core.errors import CatleafError, RecordError
from catleaf.inference.monitoring import NO_PROFILE
from catleaf.serve.body import read_body
from catleaf.serve.gate import Gate
from catleaf.serve.metrics import Metrics
from catleaf.serve.openapi import VERSION_HEADER, document
from catleaf.serve.query import Query
from catleaf.serve.refusal import Refusal
from catleaf.serve.source import ModelFile

# These hold nothing of the model. The page asks for /openapi.json, with the token if there is one.
_PAGE = {
    "/docs": ("serve/page/index.html", "text/html"),
    "/docs.css": ("serve/page/docs.css", "text/css"),
    "/docs.js": ("serve/page/docs.js", "text/javascript"),
    "/colours.css": ("evaluate/report/templates/colours.css", "text/css"),
}
_ONLY_OWN_FILES = {"Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'"}
# A body this small is scored in less time than it takes to hand it to a thread and back.
_SMALL_BYTES = 4096
# Each thread's records take memory, and more threads would only wait for one another.
_THREADS = 4


def application(source: ModelFile, token: str | None, limit: int) -> ASGIApp:
    """The routes behind their gate. `limit` is the largest body, in bytes."""
    metrics, threads = Metrics(source), anyio.CapacityLimiter(_THREADS)

    async def predict(request: Request) -> Response:
        body, served = await read_body(request, limit), source.served
        query = Query.of(request.query_params.multi_items(), served.model)

        def respond() -> Response:
            answer = served.answer(body, query)
            metrics.records.inc(len(answer["predictions"]))
            return JSONResponse(answer, headers={VERSION_HEADER: served.version})

        if len(body) <= _SMALL_BYTES and not query.reasons:
            return respond()
        return await anyio.to_thread.run_sync(respond, limiter=threads)

    async def health(request: Request) -> Response:
        details = {"model": source.served.version, "problem": source.problem} if request.scope["admitted"] else {}
        return JSONResponse({"status": "ok"} | details)

    def drift(_: Request) -> Response:
        if (found := source.served.recent.drift()) is None:
            raise Refusal(404, f"{NO_PROFILE}.")
        return JSONResponse({"records": found.sampled, "findings": list(map(asdict, found.findings))})

    def figures(_: Request) -> Response:
        return Response(generate_latest(metrics.registry), media_type="text/plain; version=0.0.4")

    routes = [
        Route("/predict", predict, methods=["POST"]),
        Route("/health", health),
        Route("/metrics", figures),
        Route("/drift", drift),
        Route("/openapi.json", lambda _: JSONResponse(document(source.served, token is not None, limit))),
        Route("/", lambda _: RedirectResponse("docs")),
        *(Route(path, partial(_page, *file)) for path, file in _PAGE.items()),
    ]
    handlers = dict.fromkeys([Refusal, CatleafError, HTTPException, Exception], _refused)
    app = Starlette(routes=routes, exception_handlers=handlers)
    return Gate(app, token, metrics, {route.path for route in routes}, {"/", "/health", *_PAGE})


def _page(name: str, kind: str, _: Request) -> Response:
    return Response((files("catleaf") / name).read_bytes(), media_type=kind, headers=_ONLY_OWN_FILES)


async def _refused(_: Request, error: Exception) -> Response:
    body: dict[str, Any] = {"error": str(error)}
    if isinstance(error, RecordError):
        return JSONResponse(body | {"record": error.index, "field": error.field}, 422)
    if isinstance(error, Refusal | CatleafError):
        return JSONResponse(body, error.status if isinstance(error, Refusal) else 422)
    if isinstance(error, HTTPException):
        body["error"] = f"{error.detail}. Send records to POST /predict, or see /docs."
        return JSONResponse(body, error.status_code, error.headers)
    return JSONResponse({"error": "The server failed. Its log says why."}, 500)
