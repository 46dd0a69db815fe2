"""Run an exported file with only ONNX Runtime and NumPy, for benchmarks/export.py.

python benchmarks/peers/onnx_rows.py MODEL.onnx CELLS.json ANSWERS.npz
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime

TIMED_ROWS = 200
CHUNK_ROWS = 500

model, cells_file, answers_file = sys.argv[1:]
onnxruntime.disable_telemetry_events()
settings = onnxruntime.SessionOptions()
settings.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(model, settings, ["CPUExecutionProvider"])
columns = json.loads(Path(cells_file).read_text())
feeds = {
    given.name: np.array(cells, object if given.type == "tensor(string)" else float)
    for given, cells in zip(session.get_inputs(), columns, strict=True)
}


def run(start: int, count: int) -> list[np.ndarray]:
    return session.run(None, {name: cells[start : start + count] for name, cells in feeds.items()})


rows = len(columns[0])
chunks = [run(start, CHUNK_ROWS) for start in range(0, rows, CHUNK_ROWS)]
answers = {
    output.name: np.array(np.concatenate([chunk[place] for chunk in chunks]).tolist())
    for place, output in enumerate(session.get_outputs())
}
seconds = []
for row in range(min(rows, TIMED_ROWS)):
    started = time.process_time()
    run(row, 1)
    seconds.append(time.process_time() - started)
np.savez(answers_file, seconds=seconds, **answers)
