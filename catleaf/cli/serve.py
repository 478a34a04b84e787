"""catleaf serve"""

import importlib.util
from argparse import Namespace

from catleaf.core.console import tell
from catleaf.core.errors import CatleafError
from catleaf.serve.access import listen, read_token

_NEEDED = ("anyio", "prometheus_client", "starlette", "uvicorn")


def run(options: Namespace) -> None:
    if absent := [name for name in _NEEDED if importlib.util.find_spec(name) is None]:
        raise CatleafError(f"This needs catleaf's serve extra. Install it, or run: pip install {' '.join(absent)}")
    if options.max_body < 1:
        raise CatleafError(f"--max-body is {options.max_body}, but it should be a number of bytes, such as 1000000.")
    # The extra is optional, so these come after the check.
    from catleaf.inference.monitoring import NO_PROFILE
    from catleaf.serve.server import server_of
    from catleaf.serve.source import ModelFile

    token = read_token(options.token_file)
    with listen(options.host, options.port, token) as listener:
        source = ModelFile(options.model, options.history, options.related)
        if source.served.model.profile is None:
            tell("%s.", NO_PROFILE)
        host, port = listener.getsockname()[:2]
        address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        tell("serving model %s at %s/predict; see %s/docs", source.served.version, address, address)
        with source.watched():
            server_of(source, token, options.max_body).run([listener])
