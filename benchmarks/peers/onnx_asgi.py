"""The server that an engineer would write for speed: ONNX Runtime in a bare ASGI function.

It checks nothing, logs nothing and counts nothing.
"""

import os
from operator import itemgetter

import numpy as np
import onnxruntime
import orjson


def open_session(file):
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])


def create_app():
    session = open_session(os.environ["PEER_MODEL"])
    cells = itemgetter(*os.environ["PEER_COLUMNS"].split(","))

    async def app(scope, receive, send):
        if scope["type"] != "http":
            return
        body, more = b"", True
        while more:
            message = await receive()
            body, more = body + message["body"], message.get("more_body")
        answer = b"{}"
        if body:
            rows = orjson.loads(body)["instances"]
            rows = rows if isinstance(rows[0], list) else list(map(cells, rows))
            [probabilities] = session.run(["probabilities"], {"rows": np.array(rows, np.float32)})
            document = {"predictions": probabilities.argmax(1), "probabilities": probabilities}
            answer = orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(answer))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": answer})

    return app
