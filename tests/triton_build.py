"""Compiles every Triton kernel for an H100 and prints its name. That takes no GPU."""

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from factfill.kernels.anchored import _triton
from factfill.kernels.spaloc import _triton as _triton_layer

SIZES = {"WIDTH": 12, "ROWS": 128, "LANES": 16}
LAYERS = [
    {"MEMBERS": 3, "ORDERINGS": 6, "STEEPNESS": 2, "FADING": True},
    {"MEMBERS": 0, "ORDERINGS": 1, "STEEPNESS": 1, "FADING": False},
]
TYPES = {
    **dict.fromkeys(["i", "j", "source", "target", "parents"], "*i64"),
    **dict.fromkeys(["count", "own_items", "reduced_items"], "i32"),
    "floor": "fp32",
}


def build(kernel, constants):
    types = {x: "constexpr" if x in constants else TYPES.get(x, "*fp32") for x in kernel.arg_names}
    built = triton.compile(ASTSource(kernel, types, constants), target=GPUTarget("cuda", 90, 32))
    if built.asm["cubin"]:
        print(kernel.__name__)


if __name__ == "__main__":
    for name in ("gather_sum", "paired_dot", "modulate", "modulate_backward"):
        build(getattr(_triton, name), SIZES)
    for layer in LAYERS:
        build(_triton_layer.rows, SIZES | layer)
        build(_triton_layer.rows_backward, SIZES | layer)
