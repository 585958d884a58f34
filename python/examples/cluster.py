"""Standardise the columns of a table that is larger than a Dask cluster's memory, with one machine's bits.

The workers hold Sateen arrays, and spill to disk what does not fit. It needs `dask[array,distributed]`.
"""

import argparse
import logging
import os
import signal

import dask
import dask.array as da
from distributed import Client, LocalCluster, Worker, WorkerPlugin, wait
from tornado.ioloop import PeriodicCallback

import sateen as st

COLUMNS = 64
#: Both are powers of two, so Dask's tree of partial sums is a part of Sateen's own.
CHUNK_ROWS, SPLIT_EVERY = 1 << 14, 8


def read_chunk(number: int, rows: int) -> st.Array:
    """Stands for reading one file of a data set: it gives the same rows whenever a lost chunk is needed again."""
    columns = st.arange(1, COLUMNS + 1, dtype=st.float32)
    return st.random.default_rng(number).random((rows, COLUMNS), dtype=st.float32) * columns + 100


def table(rows: int) -> da.Array:
    extents = tuple(min(CHUNK_ROWS, rows - start) for start in range(0, rows, CHUNK_ROWS))
    return da.map_blocks(
        lambda block_id: read_chunk(block_id[0], extents[block_id[0]]),
        chunks=(extents, (COLUMNS,)),
        meta=st.empty((0, 0), st.float32),
    )


@st.fuse
def squared_distance(x: st.Array, mean: st.Array) -> st.Array:
    return st.square(x - mean)


@st.fuse
def standardize(x: st.Array, mean: st.Array, variance: st.Array) -> st.Array:
    return (x - mean) / st.sqrt(variance)


def column_means(x: da.Array) -> da.Array:
    return x.sum(axis=0, split_every=SPLIT_EVERY) / x.shape[0]


class ReleasePool(WorkerPlugin):
    """Hands freed buffers back to the system, since Dask judges a worker by the size of its process."""

    def setup(self, worker: Worker) -> None:
        worker.periodic_callbacks["sateen"] = PeriodicCallback(st.Device("cpu").release_pool, 500)
        worker.periodic_callbacks["sateen"].start()


def kill_a_worker(client: Client) -> None:
    """End the worker that holds the most chunks, with no warning."""
    address, keys = max(client.has_what().items(), key=lambda item: len(item[1]))
    os.kill(client.run(os.getpid, workers=[address])[address], signal.SIGTERM)
    print(f"killed a worker that held {len(keys)} chunks")


def run(client: Client, rows: int, lose_worker: bool) -> None:
    x = table(rows).persist()
    wait(x)
    limit = sum(worker["memory_limit"] for worker in client.scheduler_info(-1)["workers"].values())
    print(f"table {x.nbytes >> 20} MiB, memory {limit >> 20} MiB")

    mean = column_means(x).compute()
    pending = client.compute(column_means(x.map_blocks(squared_distance, mean)))
    if lose_worker:
        kill_a_worker(client)
    variance = pending.result()

    z = x.map_blocks(standardize, mean, variance)
    centre, spread = dask.compute(column_means(z), column_means(z * z))
    print(
        f"means within {st.max_abs(centre).item():.1e} of 0, variances within {st.max_abs(spread - 1).item():.1e} of 1"
    )
    print(f"digest {st.stack([mean, variance, centre, spread]).digest():016x}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=3_000_000, help=f"of {COLUMNS} float32 columns")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--memory", default="320MiB", help="the limit of each worker")
    parser.add_argument("--lose-worker", action="store_true", help="kill a worker during the second pass")
    options = parser.parse_args()
    if options.rows < 2 or options.workers < 1:
        parser.error("it takes at least two rows and one worker")

    da.register_chunk_type(st.Array)
    # Python and its modules take much of so small a limit, so spill early.
    dask.config.set({"distributed.worker.memory.target": 0.1})
    with (
        LocalCluster(
            n_workers=options.workers,
            threads_per_worker=1,
            memory_limit=options.memory,
            host="127.0.0.1",
            dashboard_address=None,
            silence_logs=logging.ERROR,
        ) as cluster,
        Client(cluster) as client,
    ):
        client.register_plugin(ReleasePool())
        run(client, options.rows, options.lose_worker)


if __name__ == "__main__":
    main()
