"""Running the routes on a socket."""

import uvicorn

from catleaf.serve.app import application
from catleaf.serve.source import ModelFile

# A proxy commonly keeps an idle connection for a minute. If we closed it first, a request could meet the closing.
_IDLE_SECONDS = 75
_LAST_REQUESTS_SECONDS = 20


def server_of(source: ModelFile, token: str | None, limit: int) -> uvicorn.Server:
    """Make the server. On a signal, it answers the requests in hand and then stops."""
    config = uvicorn.Config(
        application(source, token, limit),
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=_LAST_REQUESTS_SECONDS,
    )
    return uvicorn.Server(config)
