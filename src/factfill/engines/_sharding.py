"""Running the shards of a job in this process, or on a Ray cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from ..errors import InputError
from ..kernels import kernel_threads
from ..options import option
from ..progress import log, silence

RunShards = Callable[[Callable[..., Any], Iterable[tuple[Any, ...]]], Iterator[Any]]
"""Calls a method of the engine with each tuple of arguments, and yields in order.

The shards are the same wherever they run, and so are the results.
"""

_RETRIES = 5  # a shard that kills this many workers is at fault itself


def _in_process(engine: Any) -> RunShards:
    def run_shards(method: Callable[..., Any], shards: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
        for shard in shards:
            with silence():
                result = method(engine, *shard)
            yield result

    return run_shards


@contextmanager
def sharding(engine: Any, cluster: str | None, device: str) -> Iterator[RunShards]:
    """`cluster` is the address of a Ray cluster that is already running."""
    if cluster is None:
        yield _in_process(engine)
        return
    if cluster.strip() in ("local", ""):  # given either, Ray would start a cluster of its own
        raise InputError(
            f"{option('cluster')} needs the address of a running Ray cluster. factfill does not "
            "start one, as Ray would listen on the network. To use this machine's cores, leave "
            f"{option('cluster')} out; {option('threads')} says how many."
        )
    try:
        import ray
    except ImportError as error:
        raise InputError(
            f"{option('cluster')} needs Ray. Install factfill with its extra [cluster]."
        ) from error
    own = not ray.is_initialized()
    try:
        if own:
            _connect(ray, cluster)
        # Built here, the indexes are arrays in Ray's store, which a node's workers all map.
        engine.build_indexes()
        shared, gpus = [ray.put(engine)], int(device == "cuda")
        resource = "GPU" if gpus else "CPU"
        task = ray.remote(num_cpus=1, num_gpus=gpus, max_retries=_RETRIES)(_run)

        def run_shards(
            method: Callable[..., Any], shards: Iterable[tuple[Any, ...]]
        ) -> Iterator[Any]:
            ahead, running = 3 * int(ray.cluster_resources().get(resource, 1)), deque[Any]()
            for shard in shards:
                running.append(task.remote(shared, method, shard))
                if len(running) > ahead:
                    yield ray.get(running.popleft())
            yield from map(ray.get, running)

        yield run_shards
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None
    except ray.exceptions.RayError as error:
        raise InputError(
            f"{option('cluster')}: a shard failed {_RETRIES + 1} times. {error}"
        ) from error
    finally:
        if own:
            ray.shutdown()


def _connect(ray: Any, cluster: str) -> None:
    try:
        ray.init(cluster, logging_level="ERROR", log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise InputError(
            f"{option('cluster')}: cannot reach Ray at {cluster!r}: {error}"
        ) from error
    log.info(f"Sharding over {ray.cluster_resources().get('CPU', 0):.0f} workers.")


@lru_cache(maxsize=1)
def _engine(reference: Any) -> Any:
    """A worker keeps its engine from shard to shard, and with it the priors that it has cached."""
    import ray

    return ray.get(reference)


def _run(shared: list[Any], method: Callable[..., Any], shard: tuple[Any, ...]) -> Any:
    with kernel_threads(1):
        return next(_in_process(_engine(shared[0]))(method, [shard]))
