"""A model that reads and gives Arrow tables, for batch.py and endpoint.py."""

import math
import os
from pathlib import Path
from typing import Any

import pyarrow as pa
from numpy.typing import NDArray

import ortolan

ARROW_TYPES = {
    "tensor(float)": pa.float32(),
    "tensor(double)": pa.float64(),
    "tensor(int32)": pa.int32(),
    "tensor(int64)": pa.int64(),
    "tensor(bool)": pa.bool_(),
    "tensor(string)": pa.string(),
    "seq(map(int64,tensor(float)))": pa.map_(pa.int64(), pa.float32()),
    "seq(map(string,tensor(float)))": pa.map_(pa.string(), pa.float32()),
}


class BadRows(ValueError):
    """The fault is in the data, and the model remains usable."""


class Predictor:
    """Feeds each input from the column of its name. An input with several values a row takes flat lists."""

    def __init__(self, model: Path, cores: int) -> None:
        if cores < 1:
            raise ValueError("a worker needs at least one core")
        options = ortolan.SessionOptions()
        # Ray reserves cores but does not confine a worker to them, so each would otherwise take the whole machine.
        options.intra_op_num_threads = cores
        self.session = ortolan.InferenceSession(model, options)
        self.inputs, outputs = self.session.get_inputs(), self.session.get_outputs()

        for port in [*self.inputs, *outputs]:
            if port.type not in ARROW_TYPES:
                raise ValueError(f"'{port.name}' is a {port.type}, which ARROW_TYPES lacks")
        for port in self.inputs:
            is_fixed = [isinstance(size, int) for size in port.shape]
            if not is_fixed or is_fixed[0] or not all(is_fixed[1:]):
                raise ValueError(
                    f"the first axis of '{port.name}', and only that, must be free, but it is {port.shape}"
                )
        self.schema = pa.schema({port.name: column_type(port) for port in outputs})
        print(f"Process {os.getpid()} loaded {model.name} with cores={cores}", flush=True)

    def predict(self, rows: pa.Table) -> pa.Table:
        feed = {port.name: array_for(port, rows) for port in self.inputs}
        try:
            results = self.session.run(None, feed)
        except (ortolan.InvalidArgument, ortolan.ComputationError) as error:
            raise BadRows(str(error)) from error
        columns = [
            list(result.reshape(len(rows), -1)) if pa.types.is_list(field.type) else result
            for field, result in zip(self.schema, results, strict=True)
        ]
        return pa.table(columns, schema=self.schema)


def column_type(port: ortolan.NodeArg) -> pa.DataType:
    has_lists = port.type.startswith("tensor") and len(port.shape) != 1
    return pa.list_(ARROW_TYPES[port.type]) if has_lists else ARROW_TYPES[port.type]


def array_for(port: ortolan.NodeArg, rows: pa.Table) -> NDArray[Any]:
    if port.name not in rows.column_names or rows[port.name].null_count:
        raise BadRows(f"'{port.name}' is missing")
    row_shape = [size for size in port.shape[1:] if isinstance(size, int)]
    count, kind = math.prod(row_shape), ARROW_TYPES[port.type]

    # A large integer may round to a float, but a fraction must not become an integer.
    is_exact = not pa.types.is_floating(kind)
    values = rows[port.name].combine_chunks()
    try:
        if count > 1 or pa.types.is_nested(values.type):
            values = values.cast(pa.list_(kind, count), safe=is_exact).flatten()
        else:
            values = values.cast(kind, safe=is_exact)
    except pa.ArrowException as error:
        expected = f"a list of {count} of type {kind}" if count > 1 else f"one {kind}"
        raise BadRows(f"'{port.name}' must be {expected}: {error}") from error
    if values.null_count:
        raise BadRows(f"'{port.name}' has a missing value")
    array: NDArray[Any] = values.to_numpy(zero_copy_only=False)
    return array.reshape(len(rows), *row_shape)
