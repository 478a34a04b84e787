"""The graph in ONNX's standard operators. Every value has the shape (rows, 1), and a list (rows, width)."""

import itertools
import unicodedata
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import EncodeError  # type: ignore[import-untyped]
from onnx import TensorProto, helper, numpy_helper

from catleaf.core.errors import CatleafError, listing
from catleaf.core.graph import ANYTHING, SPACES, Forest, Node, Program, in_order, width_of
from catleaf.core.version import VERSION

_ML = "ai.onnx.ml"
_OPSETS = [helper.make_opsetid("", 21), helper.make_opsetid(_ML, 5)]
_TYPES = {"number": TensorProto.DOUBLE, "text": TensorProto.STRING}
_BRANCH_IF_LESS = 1
# Marks a text's end. Unicode sets it aside for such uses.
_END = "\uffff"
_PLAIN = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "less": "Less",
    "equal": "Equal",
    "and": "And",
    "or": "Or",
    "not": "Not",
    "where": "Where",
    "missing": "IsNaN",
    "floor": "Floor",
    "log": "Log",
    "exp": "Exp",
    "join": "StringConcat",
}


def as_onnx(program: Program) -> bytes:
    try:
        content = bytes(_model_of(program).SerializeToString())
    except EncodeError:  # which protobuf raises wherever it first measures or copies so large a part
        content = b""
    if not 0 < len(content) <= onnx.checker.MAXIMUM_PROTOBUF:
        raise CatleafError("This model is larger than the 2 GB that an ONNX file holds. Export it with --format sql.")
    onnx.checker.check_model(content, full_check=True)
    return content


def _model_of(program: Program) -> onnx.ModelProto:
    writer = _Writer(program)
    for node in program.nodes:
        writer.write(node)
    for name, node in program.outputs:
        writer.nodes.append(helper.make_node("Identity", [writer.for_each_row(node)], [name]))
    inputs = [(name, "number" if kind == "number" else "text") for name, kind in program.inputs.items()]
    ends = (
        [helper.make_tensor_value_info(name, _TYPES[kind], ["rows", 1]) for name, kind in columns]
        for columns in (inputs, [(name, node.kind) for name, node in program.outputs])
    )
    return helper.make_model(
        helper.make_graph(writer.nodes, "catleaf", next(ends), next(ends), writer.constants),
        opset_imports=_OPSETS,
        ir_version=helper.find_min_ir_version_for(_OPSETS),
        producer_name="catleaf",
        producer_version=VERSION,
    )


class _Writer:
    def __init__(self, program: Program) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.names: dict[Node, str] = {}
        self.varying: set[Node] = set()
        self.made: dict[tuple, str] = {}
        self.count = itertools.count()
        self.first_input, self.prefix = next(iter(program.inputs)), "~"
        while any(name.startswith(self.prefix) for name in [*program.inputs, *dict(program.outputs)]):
            self.prefix += "~"

    def fresh(self) -> str:
        return f"{self.prefix}{next(self.count)}"

    def tensor(self, values: Any, dtype: Any = None) -> str:
        array = np.asarray(values, dtype)
        key = (array.dtype.str, array.shape, repr(array.tolist()) if array.dtype == object else array.tobytes())
        if key not in self.made:
            self.made[key] = self.fresh()
            self.constants.append(numpy_helper.from_array(array, self.made[key]))
        return self.made[key]

    def whole(self, values: Any) -> str:
        return self.tensor(values, np.int64)

    def op(self, operator: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [name := self.fresh()], **attributes))
        return name

    def cast(self, value: str, to: int = TensorProto.DOUBLE) -> str:
        return self.op("Cast", value, to=to)

    def doubles(self, values: np.ndarray) -> str:
        """A constant of doubles, stored in float32 if that loses nothing."""
        with np.errstate(over="ignore"):
            short = values.astype(np.float32)
        exact = np.array_equal(short, values, equal_nan=True)
        return self.cast(self.tensor(short)) if exact else self.tensor(values, np.float64)

    def spread(self, value: str) -> str:
        return self.op("Expand", value, self.op("Shape", self.first_input))

    def for_each_row(self, node: Node) -> str:
        return self.names[node] if node in self.varying else self.spread(self.names[node])

    def write(self, node: Node) -> None:
        if node.op in _PLAIN:
            self.names[node] = self.op(_PLAIN[node.op], *(self.names[arg] for arg in node.args))
        else:
            self.names[node] = getattr(self, f"_{node.op}")(node, *map(self.for_each_row, node.args))
        if node.op != "constant" and (node.op not in _PLAIN or self.varying.intersection(node.args)):
            self.varying.add(node)

    def _input(self, node: Node) -> str:
        return str(node.data[0])

    def _constant(self, node: Node) -> str:
        return self.tensor(node.data[0], object if node.kind == "text" else np.float64)

    def _filled(self, node: Node, number: str, filling: str) -> str:
        return self.op("Where", self.op("IsNaN", number), filling, number)

    def _float32(self, node: Node, number: str) -> str:
        return self.cast(self.cast(number, TensorProto.FLOAT))

    def _required(self, node: Node, value: str, holds: str) -> str:
        return self.op("Add", value, self._stop_where(self.op("Not", holds), self.tensor([0.0]), node.data[0]))

    def _stop_where(self, flag: str, neutral: str, message: str) -> str:
        """The one item of `neutral` for each row, or an error where the flag is set.

        ONNX has no assertion. An index out of range stops it, and the error quotes the name of its operator.
        """
        return self.op("Gather", neutral, self.cast(flag, TensorProto.INT64), name=f"{message} ({self.fresh()})")

    def _split(self, text: str, **how: Any) -> tuple[str, str]:
        """The fields, in the shape (rows, 1, fields) with an empty one after each row's last, and each row's count."""
        if (key := (text, *how.items())) not in self.made:
            self.made[key] = name = self.fresh()
            self.nodes.append(helper.make_node("StringSplit", [text], [f"{name}a", f"{name}b"], **how))
            empty = self.op("Unsqueeze", self.spread(self.tensor("", object)), self.whole([2]))
            self.nodes.append(helper.make_node("Concat", [f"{name}a", empty], [name], axis=2))
        return self.made[key], f"{self.made[key]}b"

    def _nth(self, text: str, at: int, **how: Any) -> str:
        fields, count = self._split(text, **how)
        if at < 0:
            index = self.op("Add", count, self.whole(at))
            index = self.op("Where", self.op("Less", index, self.whole(0)), count, index)
        elif at:
            index = self.op("Min", count, self.whole(at))
        else:
            return self.op("Gather", fields, self.whole(0), axis=2)
        found = self.op("GatherElements", fields, self.op("Unsqueeze", index, self.whole([2])), axis=2)
        return self.op("Squeeze", found, self.whole([2]))

    def _trim(self, node: Node, text: str) -> str:
        """Trims spaces, in a loop that runs only if there are any. Other white space at an end stops the engine."""
        others = f"[{SPACES.replace(' ', '')}]"
        beyond = f" *{others}{ANYTHING}|{ANYTHING}(?:{others} *|{_END}{ANYTHING} )"
        names = listing(source.data[0] for source in in_order([node]) if source.op == "input")
        message = f"column {names} holds text that begins or ends with a tab, a line end or the like; trim it"
        stop = self._stop_where(self.op("RegexFullMatch", text, pattern=beyond), self.tensor([""], object), message)
        text = self.op("StringConcat", text, stop)
        return self.op("Loop", self.whole(2**62), self._any_padded(text), text, body=self._trimming_once())

    def _any_padded(self, text: str) -> str:
        padded = self.cast(self.op("RegexFullMatch", text, pattern=f" {ANYTHING}|{ANYTHING} "), TensorProto.INT64)
        return self.cast(self.op("ReduceSum", padded, keepdims=0), TensorProto.BOOL)

    def _trimming_once(self) -> onnx.GraphProto:
        """A loop's body that takes a space off each end. Engines differ on how a split with no delimiter trims."""
        outside, self.nodes, given = self.nodes, [], self.fresh()
        led = self.op("RegexFullMatch", given, pattern=f" {ANYTHING}")
        text = self.op("Where", led, self._nth(given, 1, delimiter=" ", maxsplit=1), given)
        shorter = self._nth(self.op("StringConcat", text, self.tensor(_END, object)), 0, delimiter=f" {_END}")
        text = self.op("Where", self.op("RegexFullMatch", text, pattern=f"{ANYTHING} "), shorter, text)
        port = helper.make_tensor_value_info
        turn, going = port(self.fresh(), TensorProto.INT64, []), port(self.fresh(), TensorProto.BOOL, [])
        before, after = (port(name, TensorProto.STRING, ["rows", 1]) for name in (given, text))
        again = port(self._any_padded(text), TensorProto.BOOL, [])
        body, self.nodes = self.nodes, outside
        return helper.make_graph(body, "trim", [turn, going, before], [again, after])

    def _compose(self, node: Node, text: str) -> str:
        """Leaves the text as it is. No operator composes accents, so `_find` knows each key with them apart too."""
        return text

    def _field(self, node: Node, text: str) -> str:
        separator, at = node.data
        return self._nth(text, at, delimiter=separator, **({} if at < 0 else {"maxsplit": at + 1}))

    def _after(self, node: Node, text: str) -> str:
        return self._nth(text, 1, delimiter=node.data[0], maxsplit=1)

    def _matches(self, node: Node, text: str) -> str:
        return self.op("RegexFullMatch", text, pattern=node.data[0])

    def _to_number(self, node: Node, text: str) -> str:
        return self.cast(text)

    def _to_text(self, node: Node, number: str) -> str:
        return self.cast(self.cast(number, TensorProto.INT64), TensorProto.STRING)

    def _label(self, node: Node, position: str) -> str:
        return self.op("Gather", self.tensor(node.data[0], object), self.cast(position, TensorProto.INT64))

    def _find(self, node: Node, key: str) -> str:
        (keys,) = node.data
        given: dict[str, Any]
        if isinstance(keys, list):
            positions = {
                form: at for at, text in enumerate(keys) for form in (text, unicodedata.normalize("NFD", text))
            }
            given = {"keys_strings": list(positions), "values_int64s": list(positions.values())}
        else:
            given = {"keys_tensor": numpy_helper.from_array(keys), "values_int64s": list(range(len(keys)))}
        return self.op("LabelEncoder", key, domain=_ML, default_int64=len(keys), **given)

    def _take(self, node: Node, position: str) -> str:
        return self.op("Gather", self.doubles(node.data[0]), position)

    def _pack(self, node: Node, *numbers: str) -> str:
        return self.op("Concat", *numbers, axis=1)

    def _item(self, node: Node, numbers: str) -> str:
        return self.op("Gather", numbers, self.whole(node.data), axis=1)

    def _leaves(self, node: Node, numbers: str) -> str:
        """A TreeEnsemble in which each tree is a target of its own, and a leaf's weight is its number."""
        forest = Forest(*node.data[1:])
        splits, trees = len(forest.feature), len(forest.roots)
        # A tree that is one leaf needs a split all the same.
        alone = forest.roots[forest.roots >= splits]
        roots, children = forest.roots.copy(), np.vstack([forest.children, np.column_stack([alone, alone])])
        roots[roots >= splits] = splits + np.arange(len(alone))
        tree_of, nodes, owners = np.zeros(splits + trees, np.int64), forest.roots, np.arange(trees)
        while len(nodes):
            inner = nodes < splits
            tree_of[nodes[~inner] - splits] = owners[~inner]
            nodes, owners = forest.children[nodes[inner]].ravel(), owners[inner].repeat(2)
        ends = children >= splits
        ids = children - splits * ends
        # onnxruntime 1.23 takes a root for a leaf if its children have one ID, though splits and leaves are numbered
        # apart. Such a root gets a copy of its leaf.
        tied = roots[ids[roots, 0] == ids[roots, 1]]
        numbers_of_leaves = np.append(np.arange(len(tree_of)), ids[tied, 0])
        ids[tied, ends[tied, 1].astype(int)] = np.arange(len(tree_of), len(numbers_of_leaves))
        ways = {
            f"nodes_{side}{name}": values[:, at].tolist()
            for at, side in enumerate(("true", "false"))
            for name, values in (("nodeids", ids), ("leafs", ends.astype(int)))
        }
        return self.op(
            "TreeEnsemble",
            numbers,
            domain=_ML,
            n_targets=trees,
            tree_roots=roots.tolist(),
            nodes_featureids=np.pad(forest.feature, (0, len(alone))).tolist(),
            nodes_splits=numpy_helper.from_array(np.pad(forest.threshold, (0, len(alone))).astype(np.float64)),
            nodes_modes=numpy_helper.from_array(np.full(len(children), _BRANCH_IF_LESS, np.uint8)),
            leaf_targetids=tree_of[numbers_of_leaves].tolist(),
            leaf_weights=numpy_helper.from_array(numbers_of_leaves.astype(np.float64)),
            **ways,
        )

    def _sums(self, node: Node, positions: str) -> str:
        _, values, turns = node.data
        table = self.tensor(values) if values.dtype == np.float32 else self.doubles(values)
        rows = self.op("Gather", table, self.cast(positions, TensorProto.INT64))
        rows = self.op("Reshape", rows, self.whole([0, width_of(node.args[0]) // turns, width_of(node)]))
        # Unlike ReduceSum, this adds in order.
        return self.cast(self.op("Gather", self.op("CumSum", rows, self.whole(1)), self.whole(-1), axis=1))

    def _dense(self, node: Node, numbers: str) -> str:
        _, weights, biases, rectified = node.data
        result = self.op("Add", self.op("MatMul", numbers, self.doubles(weights)), self.doubles(biases))
        return self.op("Max", result, self.tensor(0.0)) if rectified else result

    def _lines(self, node: Node, numbers: str, pieces: str) -> str:
        _, source, shift, *tables = node.data
        numbers, pieces = (self.op("Gather", value, self.whole(source), axis=1) for value in (numbers, pieces))
        pieces = self.op("Add", self.cast(pieces, TensorProto.INT64), self.whole(shift))
        knot, value, slope = (self.op("Gather", self.doubles(table), pieces) for table in tables)
        return self._float32(node, self.op("Add", value, self.op("Mul", slope, self.op("Sub", numbers, knot))))
