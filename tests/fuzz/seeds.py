"""Write small models for a fuzzer to start from: `python seeds.py FOLDER`."""

import sys
from pathlib import Path

import onnx

MOST_BYTES = 8192


def with_constant_inputs(model, data):
    """All inputs but the first become constants, so that their values are mutated too."""
    for index, port in reversed(list(enumerate(model.graph.input))[1:]):
        file = data / f"input_{index}.pb"
        if port.type.HasField("tensor_type") and file.exists():
            model.graph.initializer.append(onnx.load_tensor(file))
            model.graph.initializer[-1].name = port.name
            del model.graph.input[index]
    return model


def write_seeds(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for file in sorted((Path(onnx.__file__).parent / "backend/test/data/node").glob("*/model.onnx")):
        baked = with_constant_inputs(onnx.load(file), file.parent / "test_data_set_0").SerializeToString()
        for suffix, model in [("", file.read_bytes()), ("_constant", baked)]:
            if len(model) <= MOST_BYTES and "_expanded" not in file.parent.name:
                (folder / f"{file.parent.name}{suffix}.onnx").write_bytes(model)


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))
