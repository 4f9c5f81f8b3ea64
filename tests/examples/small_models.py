import numpy as np
import onnx


def model_from(graph, metadata=None, **weights):
    """`graph` is in ONNX's textual syntax. Weights that are not integers become float32."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}')
    for name, values in weights.items():
        array = np.asarray(values)
        array = array if array.dtype == np.int64 else array.astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    onnx.helper.set_model_props(model, metadata or {})
    return model
