"""A data loader whose forked workers count into one report.

    proctally run -- python3 loader.py
"""

import multiprocessing

import proctally

ROWS = proctally.Counter("rows", {"table": "clicks"}, help="Rows loaded.")
BATCH_SECONDS = proctally.Summary("batch_seconds")
STORE = proctally.Scheme("s3")


def load(batch: int) -> None:
    with BATCH_SECONDS.time():
        data = b"%d,click\n" % (batch % 10) * 1000
        STORE.read(len(data))
        ROWS.add(data.count(b"\n"))


if __name__ == "__main__":
    with multiprocessing.Pool(4) as pool:
        pool.map(load, range(20))
