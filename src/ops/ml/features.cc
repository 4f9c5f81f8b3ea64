// Operators that prepare the features of classical models.
#include <cmath>
#include <numeric>

#include "ops/lookup.h"
#include "ops/ml/scores.h"
#include "ops/one_hot.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

void array_feature_extractor(Builder& node) {
  node.set_output(gather(op("Expand", {node.input(0), Ints{1, 1}}), reshape(node.input(1), {-1}), -1));
}

void binarizer(Builder& node) {
  const Expr x = node.input(0);
  const Expr real = as_real(x);
  node.set_output(cast(less(node.attributes().real("threshold", 0), real), x.type()));
}

void feature_vectorizer(Builder& node) {
  const auto widths = node.attributes().required<Ints>("inputdimensions");
  if (widths.size() != node.input_count())
    fail(ErrorKind::InvalidModel, "inputdimensions must have an entry for each input");
  Arguments parts;
  for (const int64_t width : widths) {
    const Expr rows = op("Flatten", {op("Expand", {cast(node.input(parts.size()), DataType::Float32), Ints{1, 1}})});
    parts.emplace_back(op("Pad", {rows, list_of(node, {0, 0, 0, width - size_along(rows, 1)})}));
  }
  node.set_output(concat(parts, 1));
}

void imputer(Builder& node) {
  const Expr x = node.input(0);
  const bool is_real = is_floating_point(x.type());
  const Expr replacements = numbers_in(node, is_real ? "imputed_value_floats" : "imputed_value_int64s", x.type());
  if (!replacements) fail(ErrorKind::InvalidModel, "it has no imputed values for {}", x.type());
  const float real = node.attributes().real("replaced_value_float", 0);
  const Argument missing =
      is_real ? Argument(real) : Argument(node.attributes().wide_integer("replaced_value_int64", 0));
  node.set_output(where(is_real && std::isnan(real) ? op("IsNaN", {x}) : op("Equal", {x, missing}), replacements, x));
}

void normalizer(Builder& node) {
  constexpr std::array kReductions{"ReduceMax", "ReduceL1", "ReduceL2"};
  const Expr x = cast(node.input(0), DataType::Float32);
  const Expr norm = op(kReductions[node.attributes().choice<size_t>("norm", {"MAX", "L1", "L2"})], {x, Ints{-1}});
  node.set_output(x / where(op("Equal", {norm, 0}), 1, norm));
}

void scaler(Builder& node) {
  const DataType type = node.input(0).type() == DataType::Float64 ? DataType::Float64 : DataType::Float32;
  Expr y = cast(node.input(0), type);
  if (const Expr offset = numbers_in(node, "offset", type)) y = y - offset;
  if (const Expr scale = numbers_in(node, "scale", type)) y = y * scale;
  node.set_output(cast(y, DataType::Float32));
}

void one_hot_encoder(Builder& node) {
  const Tensor categories = node.attributes().any_of({"cats_strings", "cats_int64s"});
  const int64_t count = categories.element_count();
  const Expr places = place_among(categories, node.input(0), /*refuses_others=*/!node.attributes().flag("zeros", true));
  node.set_output(one_hot(places, count, node.constant(tensor_of(Reals{0, 1})), -1));
}

/// The value at the place of each element among the keys, or the default for that type.
void translate(Builder& node, const Tensor& keys, const Tensor& values) {
  const Attributes& attributes = node.attributes();
  if (keys.element_count() != values.element_count()) fail(ErrorKind::InvalidModel, "it needs as many values as keys");
  const Expr places = place_among(keys, node.input(0));
  Tensor otherwise = attributes.any_of({"default_tensor"});
  if (!otherwise && values.type() == DataType::String)
    otherwise = tensor_of(attributes.find<std::string>("default_string").value_or("_Unused"));
  if (!otherwise)
    otherwise = is_floating_point(values.type()) ? tensor_of(attributes.real("default_float", -0.0f))
                                                 : tensor_of(attributes.wide_integer("default_int64", -1));
  node.set_output(gather(concat({values, reshape(node.constant(otherwise.cast(values.type())), {1})}, 0), places));
}

void translate_either_way(Builder& node, const Tensor& strings, const Tensor& numbers) {
  node.input(0).type() == DataType::String ? translate(node, strings, numbers) : translate(node, numbers, strings);
}

void category_mapper(Builder& node) {
  translate_either_way(node, node.attributes().any_of({"cats_strings"}), node.attributes().any_of({"cats_int64s"}));
}

void label_encoder(Builder& node) {
  const Attributes& attributes = node.attributes();
  if (const Tensor classes = attributes.any_of({"classes_strings"})) {
    Ints numbers(classes.element_count());
    std::iota(numbers.begin(), numbers.end(), 0);
    return translate_either_way(node, classes, tensor_of(numbers));
  }
  const auto list = [&](const std::string& part) {
    return attributes.any_of({part + "_tensor", part + "_strings", part + "_int64s", part + "_floats"});
  };
  translate(node, list("keys"), list("values"));
}

}  // namespace

void add_features(Registry& registry) {
  registry.compose("ai.onnx.ml.ArrayFeatureExtractor", 2, 1, array_feature_extractor);
  registry.compose("ai.onnx.ml.Binarizer", 1, 1, binarizer);
  registry.compose("ai.onnx.ml.CategoryMapper", 1, 1, category_mapper);
  registry.compose("ai.onnx.ml.FeatureVectorizer", {1, Arity::kAny}, 1, feature_vectorizer);
  registry.compose("ai.onnx.ml.Imputer", 1, 1, imputer);
  registry.compose("ai.onnx.ml.LabelEncoder", 1, 1, label_encoder);
  registry.compose("ai.onnx.ml.Normalizer", 1, 1, normalizer);
  registry.compose("ai.onnx.ml.OneHotEncoder", 1, 1, one_hot_encoder);
  registry.compose("ai.onnx.ml.Scaler", 1, 1, scaler);
}

}  // namespace ortolan
