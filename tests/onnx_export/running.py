"""Running exporters and exported files in ONNX Runtime."""

import numpy as np

from votary.onnx_export.builder import Builder, Tensor
from votary.onnx_export.check import open_session
from votary.onnx_export.table import EXPORTERS


def compiled(make, *dtypes):
    """Return a function of arrays that runs the tensor which `make` builds from such inputs."""
    builder = Builder(EXPORTERS, ())
    inputs = [Tensor(builder, f"x{place}", np.dtype(dtype)) for place, dtype in enumerate(dtypes)]
    output = make(*inputs).named("y")
    model = builder.model("test", [given.declared() for given in inputs], [output.declared()])
    session = open_session(model.SerializeToString())

    def run(*arrays):
        feeds = {x.name: np.array(array, x.dtype) for x, array in zip(inputs, arrays, strict=True)}
        return session.run(None, feeds)[0]

    return run


def step_on(step, array, *arguments):
    """Return what a step's exporter makes of an array of floats."""
    return compiled(lambda given: given.builder.add(step, given, *arguments), float)(array)


def answers(path, table):
    """Return a file's outputs for a dictionary of columns, in which None is a gap."""
    session = open_session(path.read_bytes())
    feeds = {}
    for given in session.get_inputs():
        cells = table[given.name]
        if given.type == "tensor(string)":
            feeds[given.name] = np.array(["" if one is None else str(one) for one in cells], object)
        else:
            feeds[given.name] = np.array(cells, float)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, feeds), strict=True))
