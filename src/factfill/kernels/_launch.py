"""How Triton kernels are launched: each program takes a block of rows."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

# A GPU keeps a program's block in registers. The interpreter pays per program, and not per number.
_BLOCK_NUMBERS = 1 << 16 if triton.knobs.runtime.interpret else 1 << 11


def launch(kernel: Any, count: int, width: int, *given: Any) -> None:
    lanes = triton.next_power_of_2(width)
    rows = max(1, _BLOCK_NUMBERS // lanes)
    if count:
        arguments = (a.detach().contiguous() if isinstance(a, Tensor) else a for a in given)
        with torch.cuda.device_of(given[0]):  # each thread has a current device of its own
            kernel[(triton.cdiv(count, rows),)](*arguments, count, width, rows, lanes)


@triton.jit
def block(count: tl.tensor, WIDTH: tl.constexpr, ROWS: tl.constexpr, LANES: tl.constexpr) -> tuple:
    item = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    lane = tl.arange(0, LANES)[None, :]
    return item, item < count, lane, (item < count)[:, None] & (lane < WIDTH)
