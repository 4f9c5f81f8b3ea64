"""The ai.onnx.ml operators: in converted scikit-learn models, and in nodes made by hand."""

import numpy as np
import pytest
from graphs import Graph, assert_close, by_onnxruntime, check, f32, floats, ints, session
from onnx import numpy_helper
from skl2onnx import to_onnx
from skl2onnx.common import data_types
from sklearn import ensemble, impute, linear_model, naive_bayes, neighbors, neural_network, preprocessing, svm, tree
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.feature_extraction import DictVectorizer

import ortolan

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::sklearn.exceptions.ConvergenceWarning")

ML = {"domain": "ai.onnx.ml"}
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
LABELS = {
    "binary": ints(0, 1),
    "words": np.array(["no", "sí"]),
    "four": ints(-3, 2, 7, 9),
    "three": np.array(list("abc")),
}


@pytest.fixture(autouse=True)
def repeatable_training():
    np.random.seed(0)


class Converted:
    """Stands for a Graph in check()."""

    def __init__(self, estimator, *arguments, **options):
        self.proto = to_onnx(estimator, *arguments, target_opset={"": 18, "ai.onnx.ml": 3}, **options)

    def model(self):
        return self.proto


def check_converted(estimator, x, options=None):
    """On a batch and on one row; and no rows give results of the same kind with no rows."""
    converted = Converted(estimator, x[:1], options=options)
    check(converted, feeds=[{"X": x}, {"X": x[:1]}], tolerance=1e-4)
    running = session(converted.proto)
    assert_close(running.run(None, {"X": x[:0]}), [result[:0] for result in running.run(None, {"X": x})])


def classes_of(x, labels):
    return labels[np.argsort(np.argsort(x[:, 0] + x[:, 1] * x[:, 2])) * len(labels) // len(x)]


def name_of(estimator):
    return "".join(repr(estimator).split())


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize(
    "estimator",
    [
        tree.DecisionTreeClassifier(max_depth=4),
        ensemble.RandomForestClassifier(5),
        ensemble.GradientBoostingClassifier(n_estimators=4),
        ensemble.AdaBoostClassifier(n_estimators=3),
        linear_model.LogisticRegression(),
        linear_model.RidgeClassifier(),
        svm.LinearSVC(),
        svm.SVC(),
        svm.SVC(kernel="poly", coef0=1),
        svm.SVC(kernel="linear", probability=True),
        svm.NuSVC(kernel="sigmoid", probability=True),
        naive_bayes.GaussianNB(),
        neighbors.KNeighborsClassifier(3, weights="distance"),
        neural_network.MLPClassifier(5, max_iter=5),
    ],
    ids=name_of,
)
def test_classifiers(rng, estimator, labels):
    x = floats(rng, 60, 4)
    fitted = clone(estimator).fit(x, classes_of(x, LABELS[labels]))
    is_zipped = labels in ("words", "four") or not hasattr(fitted, "predict_proba")
    check_converted(fitted, floats(rng, 30, 4), None if is_zipped else {"zipmap": False})


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("estimator", "targets"),
    [
        (tree.DecisionTreeRegressor(), 3),
        (ensemble.ExtraTreesRegressor(9), 2),
        (ensemble.GradientBoostingRegressor(n_estimators=5), 1),
        (linear_model.LinearRegression(), 3),
        (linear_model.Ridge(), 1),
        (svm.SVR(), 1),
        (svm.NuSVR(kernel="poly"), 1),
        (svm.LinearSVR(), 1),
        (neighbors.KNeighborsRegressor(3), 2),
    ],
    ids=name_of,
)
def test_regressors(rng, estimator, targets, dtype):
    fitted = clone(estimator).fit(floats(rng, 40, 4), floats(rng, 40, targets).squeeze())
    x = floats(rng, 300, 4).astype(dtype)
    running = session(Converted(fitted, x[:1]).proto)
    (result,) = running.run(None, {"X": x})
    if "Regressor" in name_of(estimator) and "Neighbors" not in name_of(estimator):
        dtype = np.float32  # All that TreeEnsembleRegressor may give, whatever the converter declares.
    assert_close([result.reshape(300, -1)], [fitted.predict(x).astype(dtype).reshape(300, -1)], 1e-4)


@pytest.mark.parametrize("dtype", [np.float64, np.int64])
@pytest.mark.parametrize(
    "estimator", [ensemble.RandomForestClassifier(3), linear_model.LogisticRegression()], ids=name_of
)
def test_classifiers_on_other_types(rng, estimator, dtype):
    x = (floats(rng, 50, 4) * 5).astype(dtype)
    check_converted(clone(estimator).fit(x, classes_of(x, LABELS["three"])), x, {"zipmap": False})


@pytest.mark.parametrize("estimator", [svm.OneClassSVM(), ensemble.IsolationForest(n_estimators=2)], ids=name_of)
def test_outlier_detectors(rng, estimator):
    check_converted(clone(estimator).fit(floats(rng, 40, 3)), floats(rng, 20, 3))


def test_neighbours_by_cdist(rng):
    fitted = neighbors.KNeighborsRegressor(2).fit(floats(rng, 30, 5), floats(rng, 30))
    check_converted(fitted, floats(rng, 9, 5), {"optim": "cdist"})


@pytest.mark.parametrize(
    "estimator",
    [
        preprocessing.StandardScaler(),
        preprocessing.RobustScaler(),
        preprocessing.Binarizer(threshold=1.0),
        *(preprocessing.Normalizer(norm) for norm in ("l1", "l2", "max")),
        preprocessing.OneHotEncoder(handle_unknown="ignore"),
        preprocessing.OrdinalEncoder(),
        preprocessing.KBinsDiscretizer(2, encode="onehot-dense", strategy="uniform"),
        preprocessing.PolynomialFeatures(),
        PCA(2),
    ],
    ids=name_of,
)
def test_transformers(rng, estimator):
    x = rng.integers(-2, 4, (20, 3))
    x[0] = 0
    x = x if "Encoder" in name_of(estimator) else f32(x)
    check_converted(clone(estimator).fit(x), x)


@pytest.mark.parametrize("estimator", [preprocessing.OneHotEncoder(), preprocessing.OrdinalEncoder()], ids=name_of)
def test_encoders_of_strings(rng, estimator):
    x = rng.choice(["", "a", "été", "鳥"], (20, 2)).astype(object)
    check_converted(clone(estimator).fit(x), x)


@pytest.mark.parametrize("estimator", [impute.SimpleImputer(), tree.DecisionTreeRegressor()], ids=name_of)
def test_missing_values(rng, estimator):
    x = np.where(rng.random((40, 3)) < 0.2, np.nan, floats(rng, 40, 3))
    check_converted(clone(estimator).fit(x, floats(rng, 40)), x)


@pytest.mark.parametrize(
    ("keys", "key_type"), [("abé?", data_types.StringTensorType), ([5, -1, 9, 0], data_types.Int64TensorType)]
)
def test_dict_vectorizer(keys, key_type):
    a, b, c, unknown = keys
    fitted = DictVectorizer().fit([{a: 1.0, b: 2.0, c: 3.0}])
    port = data_types.DictionaryType(key_type([1]), data_types.FloatTensorType([1]))
    rows = [{c: 0.5, a: 2.0}, {unknown: 1.0, b: -1.0}, {}]
    running = session(Converted(fitted, initial_types=[("X", port)]).proto)
    for row in rows:
        assert_close(running.run(None, {"X": row}), [f32(fitted.transform([row]).toarray())])


def stumps(prefix, ids, weights, mode="BRANCH_LEQ", **changes):
    """Two trees of one test each, on features 0 and 1."""
    return ML | {
        "nodes_treeids": [0, 0, 0, 1, 1, 1],
        "nodes_nodeids": [0, 1, 2] * 2,
        "nodes_featureids": [0, 0, 0, 1, 0, 0],
        "nodes_modes": [mode, "LEAF", "LEAF"] * 2,
        "nodes_values": [1.0, 0.0, 0.0] * 2,
        "nodes_truenodeids": [1, 0, 0] * 2,
        "nodes_falsenodeids": [2, 0, 0] * 2,
        f"{prefix}_treeids": [0, 0, 1, 1],
        f"{prefix}_nodeids": [1, 2, 1, 2],
        f"{prefix}_ids": ids,
        f"{prefix}_weights": weights,
        **changes,
    }


def indexed_stumps(dtype=np.float32, mode=0, **changes):
    return ML | {
        "n_targets": 2,
        "tree_roots": [0, 1],
        "nodes_featureids": [0, 1],
        "nodes_modes": numpy_helper.from_array(np.uint8([mode, mode])),
        "nodes_splits": numpy_helper.from_array(np.ones(2, dtype)),
        "nodes_truenodeids": [0, 2],
        "nodes_falsenodeids": [1, 3],
        "nodes_trueleafs": [1, 1],
        "nodes_falseleafs": [1, 1],
        "leaf_targetids": [0, 1, 0, 0],
        "leaf_weights": numpy_helper.from_array(np.array(CHANCES, dtype)),
        **changes,
    }


CHANCES = [0.125, 0.25, 0.3125, 0.5]
POINTS = f32([[a, b] for a in (0, 1, 2, np.nan, np.inf) for b in (-np.inf, 1, 2, np.nan)])


def by_onnxruntime_at_opset_5(model, feeds):
    model.opset_import[1].version = 5
    return by_onnxruntime(model, feeds)


@pytest.mark.parametrize("missing", [0, 1])
@pytest.mark.parametrize("mode", MODES)
def test_node_modes(mode, missing):
    g = Graph()
    attributes = stumps("target", [0, 1, 0, 0], CHANCES, mode, nodes_missing_value_tracks_true=[missing] * 6)
    check(g, g.TreeEnsembleRegressor(g.input(POINTS), n_targets=2, **attributes))


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("total", ["SUM", "AVERAGE", "MIN", "MAX"])
def test_aggregates_and_transforms(total, transform):
    g = Graph()
    attributes = stumps("target", [0, 1, 0, 0], CHANCES, aggregate_function=total, post_transform=transform)
    check(
        g, g.TreeEnsembleRegressor(g.input(POINTS), n_targets=2, base_values=[0.125, 0.0], **attributes), tolerance=1e-3
    )


def test_nodes_may_have_any_numbers():
    plain, g = Graph(), Graph()
    attributes = stumps("target", [0, 1, 0, 0], CHANCES, n_targets=2)
    expected = by_onnxruntime(plain.model(plain.TreeEnsembleRegressor(plain.input(POINTS), **attributes)), plain.feeds)
    for name in attributes:
        if name.endswith(("nodeids", "treeids")):
            attributes[name] = [[2**40, 1, -5][number] for number in attributes[name]]
    check(g, g.TreeEnsembleRegressor(g.input(POINTS), **attributes), oracle=expected)


def test_trees_that_share_too_much_are_refused():
    count, g = 3000, Graph()
    chain = {
        "tree_roots": [0] * count,
        "nodes_featureids": [0] * count,
        "nodes_modes": numpy_helper.from_array(np.zeros(count, np.uint8)),
        "nodes_splits": numpy_helper.from_array(np.ones(count, np.float32)),
        "nodes_truenodeids": [*range(1, count), 0],
        "nodes_trueleafs": [0] * (count - 1) + [1],
        "nodes_falsenodeids": [1] * count,
        "nodes_falseleafs": [1] * count,
    }
    with pytest.raises(ortolan.Error, match="share too many"):
        session(g.model(g.TreeEnsemble(g.input(POINTS), **indexed_stumps(**chain))))


def test_a_target_with_no_vote_gets_its_base_value():
    """As the specification says; ONNX Runtime gives 0."""
    g = Graph()
    y = g.TreeEnsembleRegressor(
        g.input(f32([[0, 0]])), n_targets=2, base_values=[1.0, 2.0], **stumps("target", [0] * 4, CHANCES)
    )
    check(g, y, oracle=[f32([[1 + CHANCES[0] + CHANCES[2], 2]])])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("mode", range(7))
def test_tree_ensemble(mode, dtype):
    g = Graph()
    attributes = indexed_stumps(dtype, mode, aggregate_function=mode % 4)
    if mode == 6:
        attributes["membership_values"] = numpy_helper.from_array(np.array([0, 2, np.nan, 1, np.nan], dtype))
    y = g.TreeEnsemble(g.input(POINTS.astype(dtype)), nodes_missing_value_tracks_true=[1, 0], **attributes)
    check(g, y, oracle=by_onnxruntime_at_opset_5)


@pytest.mark.parametrize("number", range(5))
def test_numbered_transforms_are_the_named_ones(number):
    """In the specification's order; ONNX Runtime swaps 1 and 2."""
    old, new = Graph(), Graph()
    y = old.TreeEnsembleRegressor(
        old.input(POINTS), n_targets=2, post_transform=TRANSFORMS[number], **stumps("target", [0, 1, 0, 0], CHANCES)
    )
    expected = by_onnxruntime(old.model(y), old.feeds)
    check(
        new,
        new.TreeEnsemble(new.input(POINTS), post_transform=number, **indexed_stumps()),
        oracle=expected,
        tolerance=1e-3,
    )


@pytest.mark.parametrize("base", [{}, {"base_values": [0.0625]}], ids=["lightgbm", "xgboost"])
@pytest.mark.parametrize(
    ("weights", "transform"),
    [(CHANCES, "NONE"), ([-1.0, 0.5, 0.25, -0.75], "LOGISTIC"), ([-1.0, 0.5, 0.25, -0.75], "NONE")],
)
def test_two_classes_with_one_score(weights, transform, base):
    g = Graph()
    attributes = stumps("class", [0] * 4, weights, classlabels_int64s=[0, 1], post_transform=transform, **base)
    check(g, *g.TreeEnsembleClassifier(g.input(POINTS), outputs=2, **attributes))


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("count", [1, 3])
def test_linear_models(rng, count, transform):
    g = Graph()
    x = g.input(f32(rng.random((7, 2))))
    terms = ML | {"coefficients": rng.random(count * 2) / 4, "intercepts": [0.25] * count}
    outputs = [g.LinearRegressor(x, targets=count, post_transform=transform if count > 1 else "NONE", **terms)]
    if count > 1 or transform == "NONE":
        outputs += g.LinearClassifier(
            x, outputs=2, classlabels_ints=[4, 5, 6][: max(count, 2)], post_transform=transform, **terms
        )
    check(g, *outputs, tolerance=1e-3)


WORDS = np.array([["a", "é"], ["?", "a"]], object)


@pytest.mark.parametrize(
    ("operator", "x", "attributes"),
    [
        ("CategoryMapper", WORDS, {"cats_strings": ["a", "é"], "cats_int64s": [3, 4], "default_int64": 9}),
        ("CategoryMapper", ints(4, 0), {"cats_strings": ["a", "é"], "cats_int64s": [3, 4]}),
        ("LabelEncoder", f32([1.5, 2, -0.0]), {"keys_floats": [0.0, 1.5], "values_strings": ["zero", "more"]}),
        ("LabelEncoder", WORDS, {"keys_strings": ["é"], "values_floats": [2.0], "default_float": 7.0}),
        ("OneHotEncoder", f32([[1, 2.5, 9]]), {"cats_int64s": [2, 1]}),
        ("OneHotEncoder", WORDS, {"cats_strings": ["?", "é", "a"], "zeros": 0}),
        ("Imputer", ints(1, -1, -1)[None], {"imputed_value_int64s": [5, 6, 7], "replaced_value_int64": -1}),
        ("Scaler", np.int32([[1, 2]]), {"offset": [0.5], "scale": [3.0]}),
        ("Normalizer", ints(-1, -2, 0, 0).reshape(2, 2), {"norm": "MAX"}),
        ("FeatureVectorizer", f32([[1, 2, 3]]), {"inputdimensions": [2]}),
        ("FeatureVectorizer", ints(1, 2, 3), {"inputdimensions": [5]}),
        ("ZipMap", f32([1, 2]), {"classlabels_strings": ["a", "b"]}),
    ],
)
def test_feature_operators(operator, x, attributes):
    g = Graph()
    check(g, getattr(g, operator)(g.free_input(x), **ML, **attributes))


@pytest.mark.parametrize("x", [WORDS, ints(3, 4, 5), np.arange(12.0).reshape(2, 2, 3)])
def test_array_feature_extractor(x):
    g = Graph()
    check(g, g.ArrayFeatureExtractor(g.free_input(x), g.input(ints(1, 0, 1)[:, None]), **ML))


def regressor(**changes):
    return "TreeEnsembleRegressor", stumps("target", [0] * 4, CHANCES, n_targets=1) | changes


SVC = ML | {
    "classlabels_ints": [0, 1],
    "vectors_per_class": [1, 1],
    "support_vectors": [1.0] * 4,
    "coefficients": [1.0] * 2,
    "rho": [0.0],
}


@pytest.mark.parametrize(
    ("operator", "attributes", "cause"),
    [
        (*regressor(nodes_truenodeids=[0] * 6), "circle"),
        (*regressor(nodes_truenodeids=[7] * 6), "no node 7"),
        (*regressor(nodes_values=[1.0]), "nodes_values"),
        (*regressor(nodes_featureids=[-1] * 6), "feature"),
        (*regressor(nodes_featureids=[2] * 6), "at least 3 features"),
        (*regressor(nodes_modes=["SOME"] * 6), "no mode"),
        (*regressor(nodes_modes=[""] * 6), "no mode"),
        (*regressor(target_ids=[1] * 4), "target"),
        (*regressor(base_values=[1.0] * 3), "base_values"),
        ("TreeEnsemble", indexed_stumps(nodes_trueleafs=[0, 1]), "circle"),
        ("TreeEnsemble", indexed_stumps(nodes_trueleafs=[1, 0]), "nodes_truenodeids"),
        ("TreeEnsemble", indexed_stumps(nodes_truenodeids=[-1, 2]), "nodes_truenodeids"),
        ("TreeEnsemble", indexed_stumps(tree_roots=[99]), "root"),
        ("TreeEnsemble", indexed_stumps(post_transform=9), "post_transform"),
        ("LinearRegressor", ML | {"coefficients": [1.0] * 3, "targets": 2}, "coefficients"),
        ("LinearRegressor", ML | {"coefficients": [1.0] * 2, "targets": -1}, "targets"),
        ("LinearRegressor", ML | {"coefficients": [1.0] * 2, "intercepts": [1.0] * 3}, "intercepts"),
        (
            "LinearClassifier",
            ML | {"coefficients": [1.0] * 6, "intercepts": [1.0] * 3, "classlabels_ints": [0, 1]},
            "intercepts",
        ),
        ("SVMClassifier", SVC | {"vectors_per_class": [2]}, "vectors_per_class"),
        ("SVMClassifier", SVC | {"vectors_per_class": [2, 1]}, "support_vectors"),
        ("SVMClassifier", SVC | {"coefficients": [1.0] * 3}, "coefficients"),
        ("SVMClassifier", SVC | {"rho": [1.0] * 3}, "rho"),
        ("SVMClassifier", SVC | {"prob_a": [1.0] * 3}, "prob_a"),
        ("LabelEncoder", ML | {"keys_floats": [1.0], "values_int64s": [1, 2]}, "as many"),
        ("OneHotEncoder", ML | {"cats_int64s": [7], "zeros": 0}, "'0' is not among its categories"),
        ("ZipMap", ML | {"classlabels_int64s": [1, 2, 3]}, "3 labels"),
    ],
)
def test_malformed_nodes(operator, attributes, cause):
    g = Graph()
    y = getattr(g, operator)(g.free_input(POINTS), **attributes)
    with pytest.raises(ortolan.Error, match=f"(?s){operator}.*{cause}"):
        session(g.model(y)).run(None, g.feeds)
