"""Packs the quantized weights of layers and embeddings, so that no call widens them."""

import operator
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from executorch.backends.xnnpack.utils.quant_utils import is_dequant
from torch.export import ExportedProgram
from torch.fx import Node

from ..graph.constants import MixedTagsError
from ..graph.nodes import arguments, value
from ..graph.patterns import Call, Editor, Rule
from ..graph.rewrite import cast, insert
from ..ops.epilogue import PLAIN
from ..ops.integer import for_dynamic, linear_dynamic, serves_groups
from ..ops.packed import (
    FLOATS,
    PackedWeight,
    embedding_packed,
    linear_packed,
)
from ..ops.schemas import FLOAT8
from ..weights.affine import Affine, AffineReader, UnpackableError, narrowed
from ..weights.convolutions import CONVOLUTION, any_convolution
from ..weights.filters import packed_convolution
from ..weights.layers import (
    PRODUCT,
    UNDO_UNSIGNED_SHIFT,
    Layer,
    epilogue_of,
    is_bias,
    layer_of,
    without_regrouping,
)
from ..weights.rounding import DEQUANTIZE_FIRST, rounding_of
from ..weights.steps import mergeable_steps_after
from ..weights.tied import is_among, stored_tensors
from ..weights.uses import lookup_of
from ..weights.widening import CODE_DTYPES, explain_widening, origins
from ..xnnpack.partitioner import delegate_takes
from ..xnnpack.quantized import unrounded

aten = torch.ops.aten
decomposed = torch.ops.quantized_decomposed
torchao = torch.ops.torchao

_STOCK_LOOKUPS = {
    2: decomposed.embedding_2bit.dtype,
    4: decomposed.embedding_4bit.dtype,
    8: decomposed.embedding_byte.dtype,
}


def pack_quantized_weights(
    program: ExportedProgram,
    xnnpack: bool = False,
    state: Collection[str] = (),
    tied: Collection[torch.Tensor] = (),
    multiplied: Collection[torch.Tensor] = (),
) -> ExportedProgram:
    """Returns `program` with each linear layer, convolution and embedding on quantized weights as
    one operator. A linear layer whose activations are quantized dynamically multiplies integers.

    Args:
        xnnpack: whether to leave that delegate the layers whose activations are quantized too.
        state: the names of buffers that another method updates.
        tied: the quantized values of embedding tables that another method uses too.
        multiplied: those of them that a method multiplies as integers, in a layout of its own.

    A table that is also a layer's weight is stored once. `program` is not changed.
    """
    if not any(each.dtype in CODE_DTYPES and each.dim() > 1 for each in stored_tensors(program)):
        return program
    edit = Editor(program, state)
    edit.apply([UNDO_UNSIGNED_SHIFT, *DEQUANTIZE_FIRST])
    edit.program.graph.eliminate_dead_code()
    explain_widening(edit.program, pack(edit, CODE_DTYPES, xnnpack, tied, multiplied))
    return edit.finish()


def pack(
    edit: Editor,
    dtypes: Collection[torch.dtype],
    xnnpack: bool = False,
    tied: Collection[torch.Tensor] = (),
    multiplied: Collection[torch.Tensor] = (),
) -> dict[str, str]:
    """Packs the weights whose values have one of `dtypes`. Returns why not, for some by name."""
    return _Packer(edit, dtypes, xnnpack, tied, multiplied).run()


class _Packer:
    def __init__(
        self,
        edit: Editor,
        dtypes: Collection[torch.dtype],
        xnnpack: bool,
        tied: Collection[torch.Tensor],
        multiplied: Collection[torch.Tensor],
    ) -> None:
        self._edit = edit
        self._program = edit.program
        self._xnnpack = xnnpack
        self._origins = origins(edit.program, dtypes)
        self._reader = AffineReader(edit.constants, self._origins)
        self._reasons: dict[str, str] = {}
        self._tied, self._multiplied = list(tied), list(multiplied)
        self._store = edit.constants.derive_all
        self._tables: dict[Node, Affine] = {}

    def run(self) -> dict[str, str]:
        """Reads the tables, then rewrites the layers, and then the lookups, which by then know
        whether a layer shares their table."""
        lookups = Call((aten.embedding.default, aten.index_select.default))
        self._edit.apply([Rule(lookups, self._read_table)])
        self._edit.apply(
            [Rule(PRODUCT, self._pack_layer), Rule(CONVOLUTION, self._pack_convolution)]
        )
        self._edit.apply([Rule(lookups, self._pack_table)])
        self._program.graph.eliminate_dead_code()
        return self._reasons

    def _read_table(self, edit: Editor, node: Node) -> None:
        table: Any = (lookup_of(node) or [None])[0]
        is_decoded = table in self._origins and value(table).dtype not in CODE_DTYPES
        if is_decoded and node.graph is self._program.graph:
            with self._noting_reason(table):
                self._tables[node] = self._read(table, value(node).dtype)

    def _pack_layer(self, edit: Editor, node: Node) -> Node | None:
        if node.graph is self._program.graph and (layer := layer_of(node, self._origins)):
            with self._noting_reason(layer.matrix):
                self._rewrite_layer(layer)
                return node
        return None

    def _pack_convolution(self, edit: Editor, node: Node) -> Node | None:
        conv = any_convolution(node) if node.graph is self._program.graph else None
        if conv and conv.stored in self._origins:
            with self._noting_reason(conv.stored):
                if self._xnnpack and is_dequant(conv.x):
                    raise UnpackableError("it was left to XNNPACK, which did not take it")
                return packed_convolution(edit, conv, self._read(conv.stored, value(node).dtype))
        return None

    def _pack_table(self, edit: Editor, node: Node) -> Node | None:
        if node in self._tables:
            with self._noting_reason(lookup_of(node)[0]):
                return self._packed_lookup(node, self._tables[node])
        return None

    @contextmanager
    def _noting_reason(self, weight: Node) -> Iterator[None]:
        try:
            yield
        except UnpackableError as error:
            self._reasons[self._origins[weight].name] = str(error)
        except MixedTagsError:
            self._reasons[self._origins[weight].name] = "its values and scales have different tags"

    def _read(self, matrix: Node, dtype: torch.dtype) -> Affine:
        if dtype not in FLOATS:
            raise UnpackableError(f"it is used in {dtype}, not in float32, float16 or bfloat16")
        return self._reader.read(matrix, dtype)

    def _is_tied(self, codes: torch.Tensor) -> bool:
        """Whether a layer's weight is a table too. If so, the table's lookup will know."""
        if is_among(codes, [table.codes for table in self._tables.values()]):
            self._tied.append(codes)
        return is_among(codes, self._tied)

    def _rewrite_layer(self, layer: Layer) -> None:
        product = layer.product
        counts = product.target == aten._int_mm.default
        if counts and not all(map(_takes_as_float32, product.users)):
            raise UnpackableError("its products are used as integers")
        if layer.bias is not None and not is_bias(layer.bias, product):
            raise UnpackableError("its layer's bias is not one float for each output")
        weight = self._read(layer.matrix, torch.float32 if counts else value(product).dtype)
        weight = weight if layer.by_output else weight.transposed()
        is_tied = self._is_tied(weight.codes)
        if not is_tied and self._xnnpack and weight.codes.dtype not in FLOAT8:
            if delegate_takes(product, self._program):
                raise UnpackableError("it was left to XNNPACK, which did not take it")
            if self._restate(layer, weight):
                return

        epilogue = epilogue_of(layer, self._reader)
        weight, bias = weight.times(epilogue.factors), epilogue.bias
        packed = weight.packed()
        sources = [layer.matrix, *(each for each in epilogue.sources if isinstance(each, Node))]
        details = layer.by_output, [each for each in epilogue.sources if not isinstance(each, Node)]
        steps = None
        if not layer.mirrored:
            end = epilogue.absorbed[-1][0] if epilogue.absorbed else product
            dim, constants = value(end).dim() - 1, self._edit.constants
            steps = mergeable_steps_after(end, dim, bias, not is_tied, constants, sources)
        if steps:
            packed = weight.times(steps.scale.float()[:, None]).packed() if steps.scales else packed
            bias, sources = steps.bias(bias, self._edit.constants), [*sources, *steps.sources]
        rounding = None if layer.mirrored else rounding_of(layer.x)
        if rounding and _suits_integers(packed):
            self._multiplied += [weight.codes] if is_tied else []
            own = for_dynamic(packed)
            *tables, sums = self._store(
                "dynamic", sources, [*own[:3], own.row_sums], (details, steps and steps.details)
            )
            x, stored = rounding.unrounded(product), [*tables, *own[3:5], sums, *rounding.scheme]
        else:
            tables = self._store("packed", sources, packed[:3], (details, steps and steps.details))
            x, stored, rounding = layer.x, [*tables, *packed[3:]], None

        if steps:
            steps.remove(self._edit)
        for node, operand in reversed(epilogue.absorbed):
            node.replace_all_uses_with(operand)
            node.graph.erase_node(node)
        if layer.mirrored:
            x, last = insert(product, aten.transpose.int, x, -1, -2), product
        else:
            x, last = without_regrouping(x, product)
        if counts:
            x = insert(product, aten._to_copy.default, x, dtype=torch.float32)
        if rounding:
            both = insert(product, linear_dynamic, x, *stored, bias, *PLAIN.values())
            result = insert(product, operator.getitem, both, 0)
        else:
            result = insert(product, linear_packed, x, *stored, bias)
        if layer.mirrored:
            result = insert(product, aten.transpose.int, result, -1, -2)
        self._edit.replace(last, result)

    def _restate(self, layer: Layer, weight: Affine) -> bool:
        """Spells a layer with 8-bit activations as the delegate wants it, which is in float32 and
        with 4 or 8 bits. Returns whether the delegate takes that."""
        product, x = layer.product, unrounded(layer.x)
        bias = None if layer.bias is None else self._reader.constant(layer.bias)
        if x is None or layer.mirrored or (bias is None) != (layer.bias is None):
            return False
        scales, zeros = weight.tables()
        rows, columns = weight.codes.shape
        if weight.codes.dtype != torch.int8:
            return False
        scales, zeros = (each.repeat_interleave(rows // len(each), 0) for each in (scales, zeros))

        blocks = arguments(layer.x)["block_size"]
        byte = (torch.int8, -128, 127)
        x = cast(product, x, torch.float32)
        choose = torchao.choose_qparams_affine.default
        chosen = insert(product, choose, x, "ASYMMETRIC", blocks, *byte, None, None, torch.int8)
        token = [insert(product, operator.getitem, chosen, index) for index in (0, 1)]
        x = insert(product, torchao.quantize_affine.default, x, blocks, *token, *byte)
        x = insert(product, torchao.dequantize_affine.default, x, blocks, *token, *byte)

        stored = weight.codes, scales, zeros.to(torch.int8)
        codes, *group = self._store("restated", [layer.matrix], stored, layer.by_output)
        biases = self._store("bias", [layer.bias], [bias]) if layer.bias else []
        blocks = [1, columns // scales.shape[1]]
        bounds = byte if weight.bits() == 8 else (torch.int8, -8, 7)
        matrix = insert(product, torchao.dequantize_affine.default, codes, blocks, *group, *bounds)
        linear = insert(product, aten.linear.default, x, matrix, *biases)
        if zeros.any() or not delegate_takes(linear, self._program):
            return False  # What was added is dead, and goes with the rest.
        self._edit.replace(product, cast(product, linear, value(product).dtype))
        return True

    def _packed_lookup(self, node: Node, weight: Affine) -> Node:
        table, indices = lookup_of(node)
        dtype = value(node).dtype
        if is_among(weight.codes, self._tied) or not _suits_stock_lookup(weight, dtype):
            packed = weight.packed()
            if is_among(weight.codes, self._multiplied) and _suits_integers(packed):
                packed = for_dynamic(packed).as_packed(packed.columns)
            stored = self._store("packed", [table], packed[:3], ((True, []), None))
            return insert(node, embedding_packed, indices, *stored, *packed[3:], dtype)
        rows, columns = weight.codes.shape
        bits = next(bits for bits in (2, 4, 8) if bits >= weight.bits() and columns * bits % 8 == 0)
        scales = weight.scales.repeat_interleave(rows // len(weight.scales), 0)
        stored = self._store(
            "rows", [table], [_by_rows(weight.codes, bits), narrowed(scales, [dtype])]
        )
        bounds = -(1 << bits - 1), (1 << bits - 1) - 1
        lookup = _STOCK_LOOKUPS[bits]
        indices = cast(node, indices, torch.int64)  # Stock's `embedding_byte` aborts on int32.
        return insert(node, lookup, *stored, None, *bounds, indices, dtype=dtype)


def _suits_integers(packed: PackedWeight) -> bool:
    is_served = serves_groups(packed.bits, packed.group_size, packed.columns)
    return is_served and packed.weight.dtype not in FLOAT8


def _suits_stock_lookup(weight: Affine, dtype: torch.dtype) -> bool:
    """ExecuTorch's lookups read a row in one run, but lack float8 and widen zero points."""
    is_symmetric = weight.codes.dtype == torch.int8 and not weight.zeros.any()
    return is_symmetric and weight.scales.shape[1] < weight.codes.shape[1]


def _by_rows(codes: torch.Tensor, bits: int) -> torch.Tensor:
    """Codes as ExecuTorch's lookups read them."""
    if bits == 8:
        return codes
    packed: torch.Tensor = torch.ops.quant_fusion._pack_embedding_weight(codes.contiguous(), bits)
    return packed


def _takes_as_float32(user: Node) -> bool:
    if user.target == aten.mul.Tensor:
        return value(user).dtype == torch.float32
    return user.target == aten._to_copy.default and value(user).dtype in FLOATS
