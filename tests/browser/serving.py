"""A server on a thread, which starts far sooner than a process."""

import socket
from contextlib import contextmanager
from threading import Thread

import uvicorn
from starlette.responses import Response

from tests.processes import wait_until
from votary.api.app import create_app
from votary.service.settings import Settings


@contextmanager
def serving(models, prefix="", **settings):
    """Yields the address of the playground. Nothing outside `prefix` answers, as behind a proxy."""
    app = create_app(Settings(models=models, **settings))

    async def proxy(scope, receive, send):
        is_inside = scope["type"] != "http" or scope["path"].startswith(f"{prefix}/")
        answer = app if is_inside else Response(status_code=502)
        await answer(scope | {"root_path": prefix}, receive, send)

    server = uvicorn.Server(uvicorn.Config(proxy, loop="asyncio", ws="none", log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}{prefix}/"
        thread = Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            wait_until(lambda: server.started or not thread.is_alive())
            yield url
        finally:
            server.should_exit = True
            thread.join()
