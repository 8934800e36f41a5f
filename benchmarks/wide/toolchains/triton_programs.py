"""Writes Triton's IR for small kernels into the folder that is its argument. It needs triton, and no GPU.

Triton reads the annotations of a kernel as its signature.
"""

import os
import sys
import tempfile
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

F32, F16, I32, I8 = (tl.pointer_type(each) for each in (tl.float32, tl.float16, tl.int32, tl.int8))
N = tl.constexpr(32)
WITH_LAYOUTS = ("matmul", "softmax", "transpose", "prefix_sum", "attention")  # these are written as .ttgir


@triton.jit
def axpy(x: F32, y: F32, a: tl.float32, n: tl.int32) -> None:
    at = tl.program_id(0) * N + tl.arange(0, N)
    tl.store(y + at, a * tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)


@triton.jit
def softmax(x: F32, y: F32, n: tl.int32) -> None:
    at = tl.program_id(0) * n + tl.arange(0, N)
    row = tl.load(x + at, tl.arange(0, N) < n, -float("inf"))
    row = tl.exp(row - tl.max(row, 0))
    tl.store(y + at, row / tl.sum(row, 0), tl.arange(0, N) < n)


@triton.jit
def matmul(a: F16, b: F16, c: F16, k: tl.int32) -> None:
    rows, columns = tl.arange(0, N)[:, None], tl.arange(0, N)[None, :]
    left, right, total = a + rows * k + columns, b + rows * N + columns, tl.zeros((N, N), tl.float32)
    for _ in range(0, k, N):
        total += tl.dot(tl.load(left), tl.load(right))
        left, right = left + N, right + N * N
    tl.store(c + rows * N + columns, total.to(tl.float16))


@triton.jit
def layer_norm(x: F16, weight: F32, y: F16, epsilon: tl.float32) -> None:
    at = tl.program_id(0) * N + tl.arange(0, N)
    row = tl.load(x + at).to(tl.float32)
    row -= tl.sum(row, 0) / N
    tl.store(y + at, row * tl.rsqrt(tl.sum(row * row, 0) / N + epsilon) * tl.load(weight + tl.arange(0, N)))


@triton.jit
def dropout(x: F32, seed: tl.int32, p: tl.float32) -> None:
    at = tl.program_id(0) * N + tl.arange(0, N)
    tl.store(x + at, tl.where(tl.rand(seed, at, 3) > p, tl.load(x + at) / (1 - p), 0.0))


@triton.jit
def transpose(x: F32, y: F32, stride: tl.int32) -> None:
    at = tl.arange(0, N)[:, None] * stride + tl.arange(0, N)[None, :]
    tl.store(y + at, tl.trans(tl.load(x + at)))


@triton.jit
def prefix_sum(x: I32, y: I32, n: tl.int32) -> None:
    carry = 0
    for start in range(0, n, N):
        part = tl.load(x + start + tl.arange(0, N))
        tl.store(y + start + tl.arange(0, N), tl.cumsum(part, 0) + carry)
        carry += tl.sum(part, 0)


@triton.jit
def argmax(x: F32, y: I32) -> None:
    row = tl.program_id(0)
    tl.store(y + row, tl.argmax(tl.load(x + row * N + tl.arange(0, N)), 0))


@triton.jit
def histogram(x: I32, counts: I32) -> None:
    values = tl.load(x + tl.program_id(0) * N + tl.arange(0, N))
    tl.atomic_add(counts + tl.arange(0, N), tl.histogram(values & 31, N))


@triton.jit
def embedding(table: F16, ids: I32, y: F16, size: tl.int32) -> None:
    id = tl.load(ids + tl.program_id(0)).to(tl.int64)
    if id < 0:
        id += size
    tl.store(y + tl.program_id(0) * N + tl.arange(0, N), tl.load(table + id * N + tl.arange(0, N)))


@triton.jit
def locked_sum(x: F32, total: F32, lock: I32) -> None:
    part = tl.load(x + tl.program_id(0) * N + tl.arange(0, N))
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(total + tl.arange(0, N), tl.load(total + tl.arange(0, N)) + part)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


@triton.jit
def attention(q: F16, k: F16, v: F16, y: F32, length: tl.int32) -> None:
    at = tl.arange(0, N)[:, None] * N + tl.arange(0, N)[None, :]
    query, total, largest = tl.load(q + at), tl.zeros((N, N), tl.float32), tl.full((N,), -1e9, tl.float32)
    for start in range(0, length, N):
        scores = tl.dot(query, tl.trans(tl.load(k + start * N + at)))
        new = tl.maximum(largest, tl.max(scores, 1))
        weights = tl.exp2(scores - new[:, None]).to(tl.float16)
        total = total * tl.exp2(largest - new)[:, None] + tl.dot(weights, tl.load(v + start * N + at))
        largest = new
    tl.store(y + at, total)


@triton.jit
def rotary(x: F32, angles: F32) -> None:
    a, b = tl.split(tl.reshape(tl.load(x + tl.arange(0, 2 * N)), (N, 2)))
    angle = tl.load(angles + tl.arange(0, N))
    turned = tl.join(a * tl.cos(angle) - b * tl.sin(angle), a * tl.sin(angle) + b * tl.cos(angle))
    tl.store(x + tl.arange(0, 2 * N), tl.reshape(turned, (2 * N,)))


@triton.jit
def quantize(x: F32, y: I8, scales: F32) -> None:
    at = tl.program_id(0) * N + tl.arange(0, N)
    row = tl.load(x + at)
    scale = tl.max(tl.abs(row), 0) / 127
    tl.store(scales + tl.program_id(0), scale)
    tl.store(y + at, tl.clamp(tl.floor(row / scale + 0.5), -128, 127).to(tl.int8))


@triton.jit
def unpack(packed: I32, y: F16, scale: tl.float32) -> None:
    words = tl.load(packed + tl.arange(0, N))[:, None] >> (tl.arange(0, 8) * 4)[None, :]
    tl.store(y + tl.arange(0, N)[:, None] * 8 + tl.arange(0, 8)[None, :], ((words & 15) - 8) * scale)


@triton.jit
def cross_entropy(logits: F32, labels: I32, loss: F32) -> None:
    row = tl.program_id(0)
    label = tl.load(labels + row)
    if label == -100:
        return
    values = tl.load(logits + row * N + tl.arange(0, N))
    tl.store(loss + row, tl.log(tl.sum(tl.exp(values), 0)) - tl.load(logits + row * N + label))


@triton.jit(noinline=True)
def gelu(x: tl.float32) -> tl.float32:
    return 0.5 * x * (1 + tl.erf(x * 0.7071))


@triton.jit
def gated(x: F32, y: F32) -> None:
    at = tl.program_id(0)
    tl.store(y + at, gelu(tl.load(x + 2 * at)) * tl.sigmoid(tl.load(x + 2 * at + 1)))


@triton.jit
def adam(w: F32, g: F32, m: F32, v: F32, rate: tl.float32) -> None:
    at = tl.program_id(0) * N + tl.arange(0, N)
    gradient = tl.load(g + at)
    first, second = tl.fma(tl.load(m + at), 0.9, 0.1 * gradient), 0.99 * tl.load(v + at) + 0.01 * gradient * gradient
    tl.store(m + at, first)
    tl.store(v + at, second)
    tl.store(w + at, tl.load(w + at) - rate * first / (tl.sqrt(second) + 1e-8))


@triton.jit
def search(haystack: F32, needles: F32, found: I32, n: tl.int32) -> None:
    needle, low, high = tl.load(needles + tl.program_id(0)), 0, n
    while low < high:
        middle = (low + high) // 2
        if tl.load(haystack + middle) < needle:
            low = middle + 1
        else:
            high = middle
    tl.store(found + tl.program_id(0), low)


@triton.jit
def stencil(x: F32, taps: F32, y: F32, width: tl.int32, height: tl.int32) -> None:
    for row in range(tl.program_id(0), height, tl.num_programs(0)):
        total = tl.zeros((N,), tl.float32)
        for tap in range(5):
            at = tl.arange(0, N) + tap - 2
            total += tl.load(x + row * width + at, (at >= 0) & (at < width), 0.0) * tl.load(taps + tap)
        tl.store(y + row * width + tl.arange(0, N), total)


@triton.jit
def checked_gather(x: F32, ids: I32, y: F32) -> None:
    at = tl.load(ids + tl.arange(0, N))
    tl.assume(tl.program_id(0) >= 0)
    tl.device_print("at", at)
    tl.store(y + tl.program_id(0) * N + tl.arange(0, N), tl.gather(tl.load(x + tl.arange(0, N)), at % N, 0))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TRITON_CACHE_DIR"] = cache
        for name, kernel in list(globals().items()):
            if isinstance(kernel, triton.JITFunction) and not kernel.noinline:
                source = triton.compiler.ASTSource(kernel, {each.name: each.annotation for each in kernel.params})
                stage = "ttgir" if name in WITH_LAYOUTS else "ttir"
                compiled = triton.compile(source, target=GPUTarget("hip", "gfx942", 64))
                Path(sys.argv[1], f"{name}.{stage}").write_text(compiled.asm[stage])
