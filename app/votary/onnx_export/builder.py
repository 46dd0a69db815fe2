"""An ONNX graph under construction, and tensors whose arithmetic adds nodes to it."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeAlias

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

from votary.errors import TooLargeError

# Protocol Buffers hold less than 2 GiB, and the nodes that are not counted need some of that.
MAX_BYTES = 1_900_000_000

_ML = "ai.onnx.ml"
_NODE_BYTES = 40  # About what a node's operator and names take.
_BASE_OPSET = 18  # The first with bitwise operators, which hashes need.
# The operators that need more than that, each with its domain and its lowest opset.
_OPSETS = {
    "LabelEncoder": (_ML, 2),
    "TreeEnsembleRegressor": (_ML, 3),
    "RegexFullMatch": ("", 20),
    "StringConcat": ("", 20),
    "StringSplit": ("", 20),
}
# Any other operator's result has the type of its first input.
_RESULT_TYPES: dict[str, DTypeLike] = {
    **dict.fromkeys(("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"), np.bool_),
    **dict.fromkeys(("IsNaN", "RegexFullMatch"), np.bool_),
    **dict.fromkeys(("ArgMax", "LabelEncoder", "Shape"), np.int64),
    "TreeEnsembleRegressor": np.float32,
}
_SMALL_CONSTANT = 16  # Equal constants of up to this many numbers are stored once.
_END = np.iinfo(np.int64).max

Operand: TypeAlias = "Tensor | ArrayLike"
Shape: TypeAlias = Sequence[int | str | None]
Exporter: TypeAlias = Callable[..., Any]


class Builder:
    """The nodes and constants of one file. `exporters` holds the exporter of each kind of step."""

    def __init__(self, exporters: Mapping[Any, Exporter], taken_names: Collection[str]) -> None:
        self.exporters = exporters
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._small_constants: dict[object, Tensor] = {}
        self._results: dict[object, Any] = {}
        self._opsets = {"": _BASE_OPSET}
        self._bytes = 0
        self._names = (f"t{number}" for number in count() if f"t{number}" not in taken_names)

    def add(self, step: Any, *inputs: Any) -> Any:
        """Add a step by its exporter, and return its result. A shared step is added only once."""
        key = (step, *inputs)
        if key not in self._results:
            self._results[key] = self.exporters[type(step)](step, *inputs)
        return self._results[key]

    def new_tensor(self, dtype: DTypeLike) -> "Tensor":
        """Return a tensor with a new name, which no node gives yet."""
        return Tensor(self, next(self._names), np.dtype(dtype))

    def constant(self, value: Operand, dtype: DTypeLike | None = None) -> "Tensor":
        """Return an array as a tensor, and a tensor as it is."""
        if isinstance(value, Tensor):
            return value
        array = np.asarray(value, dtype)
        is_small = array.size <= _SMALL_CONSTANT and array.dtype != object
        key = (array.dtype, array.shape, array.tobytes()) if is_small else object()
        if key in self._small_constants:
            return self._small_constants[key]
        self.reserve(sum(map(len, array.flat)) if array.dtype == object else array.nbytes)
        tensor = self.new_tensor(array.dtype)
        self._constants.append(numpy_helper.from_array(array, tensor.name))
        self._small_constants[key] = tensor
        return tensor

    def node(
        self, operator: str, inputs: Sequence[Operand], outputs: Sequence["Tensor"], **options: Any
    ) -> None:
        """Add a node. `options` are its attributes, and perhaps its `name`."""
        domain, opset = _OPSETS.get(operator, ("", _BASE_OPSET))
        self._opsets[domain] = max(opset, self._opsets.get(domain, 0))
        self.reserve(_NODE_BYTES + len(options.get("pattern", "").encode()))
        input_names = [self.constant(given).name for given in inputs]
        output_names = [output.name for output in outputs]
        options.setdefault("name", output_names[0])  # Some optimisers need distinct names.
        self._nodes.append(
            helper.make_node(operator, input_names, output_names, domain=domain or None, **options)
        )

    def reserve(self, size: int) -> None:
        """Count some bytes towards the file's size, and refuse a file that would be too large."""
        self._bytes += size
        if self._bytes > MAX_BYTES:
            raise TooLargeError(
                f"The file would take more than {MAX_BYTES / 1e9:g} GB, and ONNX allows only 2 GB. "
                "Train the model again without its largest members, which are usually forests."
            )

    @contextmanager
    def subgraph(self) -> Iterator["Subgraph"]:
        """Put the block's nodes in a graph of their own, for a branch or the body of a loop."""
        outer_nodes = self._nodes
        self._nodes = []
        yield Subgraph(next(self._names), self._nodes)
        self._nodes = outer_nodes

    def model(
        self,
        name: str,
        inputs: Sequence[onnx.ValueInfoProto],
        outputs: Sequence[onnx.ValueInfoProto],
    ) -> onnx.ModelProto:
        """Return the whole model, under the lowest opsets that its operators allow."""
        opsets = [helper.make_opsetid(*entry) for entry in self._opsets.items()]
        return helper.make_model(
            helper.make_graph(self._nodes, name, inputs, outputs, self._constants),
            opset_imports=opsets,
            ir_version=helper.find_min_ir_version_for(opsets),
        )


@dataclass(frozen=True)
class Subgraph:
    """The nodes of a branch or of a loop's body. They may read any tensor made before them."""

    name: str
    nodes: list[onnx.NodeProto]

    def between(
        self, inputs: Sequence["Tensor"], outputs: Sequence["Tensor"], shape: Shape
    ) -> onnx.GraphProto:
        """Return the graph that has these inputs, and these outputs of one shape."""
        declared_inputs = [tensor.declared() for tensor in inputs]
        declared_outputs = [tensor.declared(shape) for tensor in outputs]
        return helper.make_graph(self.nodes, self.name, declared_inputs, declared_outputs)


def _binary(operator: str) -> Callable[["Tensor", Operand], "Tensor"]:
    return lambda left, right: left.apply(operator, left.like(right))


def _reflected(operator: str) -> Callable[["Tensor", Operand], "Tensor"]:
    return lambda right, left: right.like(left).apply(operator, right)


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value in the graph. It behaves like a NumPy array, but never changes its type unasked."""

    builder: Builder
    name: str
    dtype: np.dtype[Any]

    __array_ufunc__ = None  # An array on the left leaves the operation to the tensor.

    __add__ = _binary("Add")
    __radd__ = _reflected("Add")
    __sub__ = _binary("Sub")
    __rsub__ = _reflected("Sub")
    __mul__ = _binary("Mul")
    __rmul__ = _reflected("Mul")
    __truediv__ = _binary("Div")
    __rtruediv__ = _reflected("Div")
    __floordiv__ = _binary("Div")  # Only for integers that are not negative.
    __mod__ = _binary("Mod")  # Only for integers.
    __matmul__ = _binary("MatMul")
    __lt__ = _binary("Less")
    __le__ = _binary("LessOrEqual")
    __gt__ = _binary("Greater")
    __ge__ = _binary("GreaterOrEqual")
    __and__ = _binary("And")
    __or__ = _binary("Or")
    __xor__ = _binary("BitwiseXor")
    equals = _binary("Equal")
    # Runtimes differ in what these two make of NaN.
    at_least = _binary("Max")
    at_most = _binary("Min")

    def __neg__(self) -> "Tensor":
        return self.apply("Neg")

    def __invert__(self) -> "Tensor":
        return self.apply("Not")

    def __abs__(self) -> "Tensor":
        return self.apply("Abs")

    def apply(self, operator: str, *others: Operand, **options: Any) -> "Tensor":
        """Return the result of an operator whose first input is this tensor."""
        result = self.builder.new_tensor(_RESULT_TYPES.get(operator, self.dtype))
        self.builder.node(operator, [self, *others], [result], **options)
        return result

    def like(self, value: Operand) -> "Tensor":
        """Return a value as a tensor. A constant gets this tensor's type."""
        return self.builder.constant(value, self.dtype)

    def declared(self, shape: Shape | None = None) -> onnx.ValueInfoProto:
        """Return the tensor's entry among a graph's inputs or outputs."""
        element = helper.np_dtype_to_tensor_dtype(self.dtype)
        return helper.make_tensor_value_info(self.name, element, shape)

    def named(self, name: str) -> "Tensor":
        """Return a copy under a given name."""
        copy = Tensor(self.builder, name, self.dtype)
        self.builder.node("Identity", [self], [copy])
        return copy

    def astype(self, dtype: DTypeLike) -> "Tensor":
        result = self.builder.new_tensor(dtype)
        element = helper.np_dtype_to_tensor_dtype(result.dtype)
        self.builder.node("Cast", [self], [result], to=element)
        return result

    def take(self, indices: Operand, axis: int = 1) -> "Tensor":
        return self.apply("Gather", self.builder.constant(indices, np.int64), axis=axis)

    def pick(self, table: Operand) -> "Tensor":
        """Return the row of a table that each of this tensor's indices names."""
        return self.builder.constant(table).take(self, axis=0)

    def where(self, if_true: Operand, if_false: Operand) -> "Tensor":
        """Choose by this condition. Of the two choices, a constant gets the other's type."""
        typed = if_true if isinstance(if_true, Tensor) else self.builder.constant(if_false)
        result = self.builder.new_tensor(typed.dtype)
        self.builder.node("Where", [self, typed.like(if_true), typed.like(if_false)], [result])
        return result

    def only(self, is_kept: "Tensor") -> "Tensor":
        """Return the rows that are marked."""
        return self.apply("Compress", is_kept, axis=0)

    def part(self, start: int, stop: int = _END, axis: int = 1) -> "Tensor":
        return self.apply("Slice", [start], [stop], [axis])

    def reshape(self, *shape: int) -> "Tensor":
        return self.apply("Reshape", shape)

    def new_axis(self, axis: int) -> "Tensor":
        return self.apply("Unsqueeze", [axis])

    def sum(self, axis: int, *, keep: bool = False) -> "Tensor":
        return self.apply("ReduceSum", [axis], keepdims=keep)

    def max(self, axis: int, *, keep: bool = False) -> "Tensor":
        return self.apply("ReduceMax", [axis], keepdims=keep)

    def argmax(self, axis: int) -> "Tensor":
        """Return the place of the first highest value."""
        return self.apply("ArgMax", axis=axis, keepdims=False)

    def is_nan(self) -> "Tensor":
        return self.apply("IsNaN")

    def exp(self) -> "Tensor":
        return self.apply("Exp")

    def log(self) -> "Tensor":
        return self.apply("Log")

    def sqrt(self) -> "Tensor":
        return self.apply("Sqrt")

    def floor(self) -> "Tensor":
        return self.apply("Floor")

    def softmax(self) -> "Tensor":
        return self.apply("Softmax", axis=-1)


def concatenate(parts: Sequence[Tensor], axis: int = 1) -> Tensor:
    """Join tensors along an axis."""
    first, *others = parts
    return first.apply("Concat", *others, axis=axis) if others else first
