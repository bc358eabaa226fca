"""General solvers on the ensemble's benchmark problem: du/dt = T·tanh(2u) − u, for ten time constants.

Each `prepare` takes the weights, a tolerance and one of its `SETTINGS`, and returns a function from starts to ends.
"""

import numpy as np
from scipy.integrate import solve_ivp

GAIN, DURATION = 2.0, 10.0


def looped(weights, tolerance, method):
    def field(_, u):
        return weights @ np.tanh(GAIN * u) - u

    def solve(starts):
        return np.array(
            [solve_ivp(field, (0, DURATION), u, method, rtol=tolerance, atol=tolerance / GAIN).y[:, -1] for u in starts]
        )

    return solve


def stacked(weights, tolerance, method, values):
    """In stacks of about so many values, which stay in cache."""
    size = len(weights)

    def field(_, flat):
        u = flat.reshape(-1, size)
        return (np.tanh(GAIN * u) @ weights - u).ravel()

    def solve(starts):
        options = {"t_eval": None, "rtol": tolerance, "atol": tolerance / GAIN}
        stacks = np.array_split(starts, max(1, starts.size // values))
        ends = [solve_ivp(field, (0, DURATION), stack.ravel(), method, **options).y[:, -1].copy() for stack in stacks]
        return np.concatenate(ends).reshape(-1, size)

    return solve


def with_diffrax(weights, tolerance, method, precision, batch):
    import diffrax
    import jax

    jax.config.update("jax_enable_x64", precision == "float64")
    matrix = jax.numpy.asarray(weights, precision)
    term = diffrax.ODETerm(lambda t, u, _: matrix @ jax.numpy.tanh(GAIN * u) - u)
    control = diffrax.PIDController(rtol=tolerance, atol=tolerance / GAIN)

    def one(u):
        options = {"stepsize_controller": control, "adjoint": diffrax.ForwardMode(), "throw": False}
        return diffrax.diffeqsolve(term, getattr(diffrax, method)(), 0.0, DURATION, None, u, **options).ys[-1]

    compiled = jax.jit(lambda batches: jax.lax.map(jax.vmap(one), batches))
    return lambda starts: np.asarray(compiled(starts.astype(precision).reshape(-1, batch, len(weights)))).reshape(
        starts.shape
    )


def with_heyoka(weights, tolerance, precision, batch):
    import heyoka

    size, real = len(weights), getattr(np, precision)
    u = heyoka.make_vars(*(f"u{i}" for i in range(size)))
    outputs = [heyoka.tanh(real(GAIN) * x) for x in u]
    system = [
        (x, heyoka.sum([real(w) * v for w, v in zip(row, outputs, strict=True)]) - x)
        for x, row in zip(u, weights, strict=True)
    ]
    options = {"tol": real(tolerance), "fp_type": real, "fast_math": True, "compact_mode": size > 16}
    integrator = heyoka.taylor_adaptive_batch(system, np.zeros((size, batch), real), **options)

    def solve(starts):
        batches, state = starts.astype(real).reshape(-1, batch, size).transpose(0, 2, 1), integrator.state
        zero, end = real(0), real(DURATION)
        for columns in batches:
            state[:] = columns
            integrator.set_time(zero)
            integrator.propagate_until(end)
            columns[:] = state
        return batches.transpose(0, 2, 1).reshape(starts.shape)

    return solve


PEERS = {
    "solve_ivp in a loop": (looped, [("RK45",), ("DOP853",), ("LSODA",)]),
    "solve_ivp, stacked": (stacked, [(method, values) for method in ("RK45", "DOP853") for values in (8192, 32768)]),
    "diffrax under vmap": (
        with_diffrax,
        [("Tsit5", "float32", 32), ("Tsit5", "float32", 256), ("Dopri8", "float32", 256), ("Tsit5", "float64", 256)],
    ),
    "heyoka in batch mode": (with_heyoka, [("float32", 16), ("float32", 64), ("float64", 16)]),
}
