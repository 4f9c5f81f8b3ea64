"""Run a model over Parquet files with Ray Data: `python batch.py MODEL SOURCE TARGET`.

Each row gains a column predicted_NAME for each output, or else a prediction_error. Every node must see all three
paths. RAY_ADDRESS names the cluster; without one, Ray starts on this machine.
"""

import argparse
import sys
from pathlib import Path

import predictor
import pyarrow as pa
import ray

import ortolan

BATCHES_IN_A_BLOCK = 16


class Worker:
    """Ray makes one for each process, and makes it again and repeats its batches if the process dies."""

    def __init__(self, model: Path, cores: int) -> None:
        self.predictor = predictor.Predictor(model, cores)

    def __call__(self, rows: pa.Table) -> pa.Table:
        predictions, errors = self.predict_or_explain(rows)
        for name in predictions.column_names:
            rows = rows.append_column(f"predicted_{name}", predictions[name])
        return rows.append_column("prediction_error", pa.array(errors, pa.string()))

    def predict_or_explain(self, rows: pa.Table) -> tuple[pa.Table, list[str | None]]:
        """Halves a batch that fails until the bad rows are alone, so that they cost no good row its result."""
        try:
            return self.predictor.predict(rows), [None] * len(rows)
        except predictor.BadRows as error:
            if len(rows) == 1:
                return pa.Table.from_pylist([{}], self.predictor.schema), [str(error)]
        first, first_errors = self.predict_or_explain(rows[: len(rows) // 2])
        second, second_errors = self.predict_or_explain(rows[len(rows) // 2 :])
        return pa.concat_tables([first, second]), first_errors + second_errors


def read_rows(source: str, model: predictor.Predictor) -> ray.data.Dataset:
    try:
        rows = ray.data.read_parquet(source)
    except FileNotFoundError as error:
        raise ValueError(f"there is no Parquet at {source}") from error
    columns = rows.columns()
    if missing := [port.name for port in model.inputs if port.name not in columns]:
        raise ValueError(f"the model needs the columns {missing}, but {source} has {columns}")
    if "prediction_error" in columns:
        raise ValueError(f"{source} has predictions already")
    return rows


def count_workers(cores: int) -> int:
    """Leaves a core on each node for reading and writing, which would otherwise never get their turn."""
    spare = [int(node["Resources"].get("CPU", 0)) - 1 for node in ray.nodes() if node["Alive"]]
    if cores > max(spare):
        raise ValueError(f"--cores {cores} takes a node with {cores + 1}, but the largest has {max(spare) + 1}")
    return sum(count // cores for count in spare if count > 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("source", help="a Parquet file, or a folder of them")
    parser.add_argument("target", help="a folder that does not exist yet")
    parser.add_argument("--cores", type=int, default=1, help="for each worker")
    parser.add_argument("--batch-size", type=int, default=1024, help="rows in one run")
    args = parser.parse_args()
    # A wrong model is better refused here than by every worker.
    model = predictor.Predictor(args.model, args.cores)

    ray.init(runtime_env={"py_modules": [predictor]})
    rows = read_rows(args.source, model)
    # Ray cuts its work by bytes, so narrow rows would all go to one worker, however long the model takes over them.
    blocks = rows.repartition(target_num_rows_per_block=BATCHES_IN_A_BLOCK * args.batch_size)
    results = blocks.map_batches(
        Worker,
        fn_constructor_args=(args.model.resolve(), args.cores),
        compute=ray.data.ActorPoolStrategy(size=count_workers(args.cores)),
        num_cpus=args.cores,
        batch_size=args.batch_size,
        batch_format="pyarrow",
    )
    # By default Ray adds to a folder, so that a second run would double every row.
    results.write_parquet(args.target, mode=ray.data.SaveMode.ERROR)


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError, ortolan.Error) as error:
        sys.exit(f"batch.py: {error}")
