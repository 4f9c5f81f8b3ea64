"""Make the demo's model and picture: `python train_digits.py [FOLDER]`.

A small convolutional network is trained with NumPy on scikit-learn's copy of the UCI "Optical Recognition of
Handwritten Digits" data (E. Alpaydin and C. Kaynak, CC BY 4.0). The picture is one of the digits held out.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from sklearn.datasets import load_digits

Array = NDArray[np.float64]
Labels = NDArray[np.int64]

CHANNELS, CLASSES, SIDE = 16, 10, 8
FEATURES = CHANNELS * (SIDE // 2) ** 2
HELD_OUT, EPOCHS, BATCH, LEARNING_RATE = 297, 40, 20, 0.1
SHOWN_DIGIT, ENLARGEMENT = 7, 16


class Network:
    """Conv 3x3, Relu, MaxPool 2x2, Gemm, Softmax."""

    def __init__(self, random: np.random.Generator) -> None:
        self.filters = random.normal(0, 0.3, (9, CHANNELS))
        self.filter_bias = np.zeros(CHANNELS)
        self.weights = random.normal(0, 0.05, (FEATURES, CLASSES))
        self.bias = np.zeros(CLASSES)

    def forward(self, pictures: Array) -> tuple[Array, Array, Array, Array]:
        """Returns the 3x3 patches, their responses grouped by pooling window, the features and the probabilities."""
        padded = np.pad(pictures, ((0, 0), (1, 1), (1, 1)))
        patches = sliding_window_view(padded, (3, 3), axis=(1, 2)).reshape(-1, SIDE // 2, 2, SIDE // 2, 2, 9)
        responses = np.maximum(patches @ self.filters + self.filter_bias, 0)
        features = responses.max(axis=(2, 4)).transpose(0, 3, 1, 2).reshape(-1, FEATURES)
        logits = features @ self.weights + self.bias
        powers = np.exp(logits - logits.max(axis=1, keepdims=True))
        return patches, responses, features, powers / powers.sum(axis=1, keepdims=True)

    def learn(self, pictures: Array, labels: Labels) -> None:
        """One step of gradient descent on the cross-entropy."""
        patches, responses, features, probabilities = self.forward(pictures)
        logit_step = (probabilities - np.eye(CLASSES)[labels]) * LEARNING_RATE / len(labels)
        feature_step = (logit_step @ self.weights.T).reshape(-1, CHANNELS, SIDE // 2, 1, SIDE // 2, 1)
        was_pooled = (responses == responses.max(axis=(2, 4), keepdims=True)) & (responses > 0)
        response_step = (np.moveaxis(feature_step, 1, -1) * was_pooled).reshape(-1, CHANNELS)
        self.weights -= features.T @ logit_step
        self.bias -= logit_step.sum(axis=0)
        self.filters -= patches.reshape(-1, 9).T @ response_step
        self.filter_bias -= response_step.sum(axis=0)

    def to_onnx(self, accuracy: float) -> onnx.ModelProto:
        constants = {
            "filters": self.filters.T.reshape(CHANNELS, 1, 3, 3),
            "filter_bias": self.filter_bias,
            "weights": self.weights,
            "bias": self.bias,
        }
        nodes = [
            helper.make_node("Conv", ["picture", "filters", "filter_bias"], ["sums"], "strokes", pads=[1] * 4),
            helper.make_node("Relu", ["sums"], ["responses"], "rectify"),
            helper.make_node("MaxPool", ["responses"], ["pooled"], "pool", kernel_shape=[2, 2], strides=[2, 2]),
            helper.make_node("Flatten", ["pooled"], ["features"], "flatten"),
            helper.make_node("Gemm", ["features", "weights", "bias"], ["logits"], "classify"),
            helper.make_node("Softmax", ["logits"], ["digit"], "normalize"),
        ]
        graph = helper.make_graph(
            nodes,
            "digits",
            [helper.make_tensor_value_info("picture", TensorProto.FLOAT, ["batch", 1, SIDE, SIDE])],
            [helper.make_tensor_value_info("digit", TensorProto.FLOAT, ["batch", CLASSES])],
            [numpy_helper.from_array(value.astype(np.float32), name) for name, value in constants.items()],
        )
        opsets = [helper.make_opsetid("", 17)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=8, producer_name="train_digits.py")
        model.doc_string = "The probability of each digit in a picture of light ink on black."
        helper.set_model_props(model, {"held_out_accuracy": f"{accuracy:.3f}"})
        return model


def main(folder: Path) -> None:
    digits = load_digits()
    pictures, labels = digits.images / 16, digits.target
    random = np.random.default_rng(0)
    held_out, training = np.split(random.permutation(len(labels)), [HELD_OUT])

    network = Network(random)
    for _ in range(EPOCHS):
        for batch in random.permutation(training).reshape(-1, BATCH):
            network.learn(pictures[batch], labels[batch])
    accuracy = float(np.mean(network.forward(pictures[held_out])[-1].argmax(axis=1) == labels[held_out]))
    onnx.save(network.to_onnx(accuracy), folder / "digits.onnx")

    shown = pictures[held_out][labels[held_out] == SHOWN_DIGIT][0]
    enlarged = np.kron(shown, np.ones((ENLARGEMENT, ENLARGEMENT)))
    Image.fromarray(np.round(enlarged * 255).astype(np.uint8)).save(folder / "seven.png")
    print(f"{accuracy:.1%} of {HELD_OUT} held-out digits are classified right")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
