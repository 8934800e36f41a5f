"""Writes what JAX exports for small functions into the folder that is its argument. It needs jax."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

PROGRAMS: dict[str, tuple[Callable[..., Any], tuple[Any, ...]]] = {}
MATRIX, VECTOR, INDICES = np.zeros((8, 8), "f"), np.zeros(8, "f"), np.zeros(8, "i")
IMAGES, FILTERS = np.zeros((2, 3, 8, 8), "f"), np.zeros((4, 3, 3, 3), "f")
WEIGHTS = np.random.default_rng(0).normal(size=(8, 8)).astype("f")


def takes(*examples: Any) -> Callable[[Callable[..., Any]], Any]:
    return lambda function: PROGRAMS.setdefault(function.__name__, (function, examples))[0]


@takes(MATRIX, MATRIX, MATRIX)
def attention(q: Any, k: Any, v: Any) -> Any:
    return jax.nn.softmax(jnp.where(jnp.tril(jnp.ones((8, 8), bool)), q @ k.T / 8**0.5, -1e9)) @ v


@takes(MATRIX)
def layer_norm(x: Any) -> Any:
    return jax.nn.gelu((x - x.mean(-1, keepdims=True)) * lax.rsqrt(x.var(-1, keepdims=True) + 1e-5) @ WEIGHTS)


@takes(MATRIX, MATRIX, INDICES)
def training_step(w: Any, x: Any, labels: Any) -> Any:
    def loss(w: Any) -> Any:
        return -jnp.take_along_axis(jax.nn.log_softmax(jnp.tanh(x @ w)), labels[:, None], 1).mean()

    return w - 0.1 * jax.grad(loss)(w)


@takes(IMAGES, FILTERS)
def convolution(x: Any, filters: Any) -> Any:
    y = jax.nn.relu(lax.conv(x, filters, (1, 1), "SAME"))
    return lax.reduce_window(y, -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID").mean((2, 3))


@takes(IMAGES)
def pooling_gradient(x: Any) -> Any:
    return jax.grad(lambda x: (lax.reduce_window(x, -jnp.inf, lax.max, (1, 1, 2, 2), (1,) * 4, "SAME") ** 2).sum())(x)


@takes(MATRIX, VECTOR)
def recurrent(xs: Any, h: Any) -> Any:
    def cell(h: Any, x: Any) -> Any:
        gate = jax.nn.sigmoid(x @ WEIGHTS + h)
        return gate * h + (1 - gate) * jnp.tanh(x), gate

    return lax.scan(cell, h, xs)


@takes(VECTOR)
def newton(a: Any) -> Any:
    return lax.while_loop(lambda x: jnp.abs(x * x - a).max() > 1e-4, lambda x: (x + a / x) / 2, a + 1)


@takes(VECTOR, INDICES)
def branches(x: Any, which: Any) -> Any:
    y = lax.switch(which[0], [jnp.sin, lambda x: jnp.exp(x) - 1, lambda x: x[::-1] * 2], x)
    return lax.cond(y.sum() > 0, jnp.sqrt, lambda y: jnp.log1p(-y), y)


@takes(MATRIX)
def ranks(x: Any) -> Any:
    return jnp.take_along_axis(x, jnp.argsort(-x, 1)[:, :3], 1), jnp.argmax(x, 0)


@takes(MATRIX, INDICES)
def segments(x: Any, ids: Any) -> Any:
    return jax.ops.segment_sum(x[ids], ids, 4) / jnp.maximum(jnp.bincount(ids, length=4), 1)[:, None]


@takes(MATRIX)
def spectrum(x: Any) -> Any:
    frames = jnp.fft.rfft(jnp.pad(x * jnp.hanning(8), ((0, 0), (4, 4))))
    return jnp.log(jnp.abs(frames) ** 2 + 1e-6), jnp.angle(frames)


@takes(np.zeros(2, "uint32"), VECTOR)
def dropout(key: Any, x: Any) -> Any:
    return jnp.where(jax.random.bernoulli(key, 0.9, x.shape), x / 0.9, 0)


@takes(MATRIX, MATRIX, MATRIX, MATRIX)
def adam(w: Any, g: Any, m: Any, v: Any) -> Any:
    g = g * jnp.minimum(1, 1 / jnp.linalg.norm(g))
    m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
    return w - 1e-3 * m / (jnp.sqrt(v) + 1e-8), m, v


@takes(MATRIX, INDICES)
def rotary(x: Any, positions: Any) -> Any:
    angles = positions[:, None] * 1e4 ** -(jnp.arange(4) / 4)
    a, b = jnp.split(x, 2, -1)
    return jnp.concatenate([a * jnp.cos(angles) - b * jnp.sin(angles), a * jnp.sin(angles) + b * jnp.cos(angles)], -1)


@takes(MATRIX, MATRIX)
def quantized(x: Any, w: Any) -> Any:
    def to_int8(x: Any) -> Any:
        return jnp.clip(jnp.round(x * 127 / jnp.abs(x).max()), -128, 127).astype("int8")

    return lax.dot(to_int8(x), to_int8(w), preferred_element_type=jnp.int32).astype("bfloat16") / 127


@takes(MATRIX, VECTOR, INDICES)
def cache_update(cache: Any, row: Any, at: Any) -> Any:
    cache = lax.dynamic_update_slice(cache, row[None], (at[0], 0))
    return jnp.roll(lax.dynamic_slice(cache, (at[1], 0), (2, 8)), 1, 1).cumsum(1)


@takes(MATRIX)
def heat(u: Any) -> Any:
    def step(_: Any, u: Any) -> Any:
        return u.at[1:-1, 1:-1].set((u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]) / 4)

    return lax.fori_loop(0, 10, step, u)


@takes(MATRIX, MATRIX)
def k_means(points: Any, centres: Any) -> Any:
    member = jax.nn.one_hot(((points[:, None] - centres) ** 2).sum(-1).argmin(1), 8)
    return member.T @ points / (member.sum(0)[:, None] + 1e-9)


@takes(INDICES)
def hashing(x: Any) -> Any:
    h = x.astype("uint32")
    h = (h ^ h >> 16) * 0x45D9F3B
    return lax.population_count(h | h << 3) % 7, lax.bitcast_convert_type(h & 0x3FFFFFFF, jnp.float32)


@takes(MATRIX, VECTOR)
def gaussian(covariance: Any, x: Any) -> Any:
    lower = jnp.linalg.cholesky(covariance)
    z = jax.scipy.linalg.solve_triangular(lower, x, lower=True)
    return -z @ z / 2 - jnp.log(jnp.diag(lower)).sum()


@takes(jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, 8"), "f"))
def any_batch(x: Any) -> Any:
    return jax.nn.softplus(x @ WEIGHTS).reshape(-1, 4).sum(0) / x.shape[0]


@takes(MATRIX)
def experts(x: Any) -> Any:
    scores, chosen = lax.top_k(x @ WEIGHTS, 2)
    return (jax.nn.softmax(scores)[..., None] * jax.scipy.special.erf(x[chosen])).sum(1)


if __name__ == "__main__":
    for name, (function, examples) in PROGRAMS.items():
        Path(sys.argv[1], f"{name}.mlir").write_text(jax.export.export(jax.jit(function))(*examples).mlir_module())
