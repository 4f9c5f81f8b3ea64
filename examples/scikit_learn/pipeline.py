"""Train a scikit-learn pipeline on a table, export it, and predict with Ortolan: `python pipeline.py MODEL`.

It needs the packages scikit-learn, skl2onnx and pandas. The model has an input for each column.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import ortolan

MEASURES = ["sepal_length", "sepal_width", "petal_length"]


def irises() -> tuple[pd.DataFrame, pd.Series]:
    """Fisher's flowers and their species. One measure becomes a word, since real tables have text too."""
    iris = load_iris()
    # ONNX's classical operators compute in float32.
    flowers = pd.DataFrame(iris.data[:, :3].astype(np.float32), columns=MEASURES)
    flowers["petals"] = np.where(iris.data[:, 3] > 1.7, "wide", "narrow")
    return flowers, pd.Series(iris.target_names[iris.target])


def train(flowers: pd.DataFrame, species: pd.Series) -> Pipeline:
    columns = make_column_transformer((StandardScaler(), MEASURES), (OneHotEncoder(), ["petals"]))
    return make_pipeline(columns, LogisticRegression()).fit(flowers, species)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path, help="the file to write")
    args = parser.parse_args()
    seen, unseen, seen_species, unseen_species = train_test_split(*irises(), random_state=0)
    pipeline = train(seen, seen_species)
    # Without a ZipMap the probabilities are one array, not a dict for each row.
    args.model.write_bytes(to_onnx(pipeline, seen, options={"zipmap": False}).SerializeToString())

    session = ortolan.InferenceSession(args.model)
    feed = {port.name: unseen[[port.name]].to_numpy() for port in session.get_inputs()}
    species, probabilities = session.run(None, feed)

    difference = np.abs(probabilities - pipeline.predict_proba(unseen)).max()
    print(f"{np.sum(species == unseen_species)} of {len(unseen)} unseen flowers are named rightly")
    print(f"The probabilities differ from scikit-learn's by at most {difference:.1e}")


if __name__ == "__main__":
    try:
        main()
    except (OSError, ortolan.Error) as error:
        sys.exit(f"pipeline.py: {error}")
