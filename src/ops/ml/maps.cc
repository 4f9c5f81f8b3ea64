#include "base/convert.h"
#include "base/view.h"
#include "ops/collections.h"
#include "ops/lookup.h"
#include "ops/ml/scores.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

class ZipMap final : public CollectionOperator {
 public:
  explicit ZipMap(const Attributes& attributes) {
    const Tensor labels = class_labels(attributes);
    labels_ = Tensor::wrap(labels.type(), labels.shape(), labels.strides(), labels.data(),
                           labels.owner());  // Read-only, so all maps can share them.
  }

  void infer_types(Inference& node) const override {
    node.require_type(0, TypeList<float>::contains);
    node.set_info(sequence_of(
        {DataType::Map, Dims{2}, std::nullopt, std::make_shared<TensorInfo>(TensorInfo{DataType::Float32})}));
  }

  void infer_shapes(Inference& node) const override {
    const Dims& shape = node.shape(0);
    require((shape.size() == 1 || shape.size() == 2) && may_equal(shape.back(), labels_.element_count()),
            "each row needs a value for each of the {} labels", labels_.element_count());
  }

  std::vector<Tensor> compute(const Inputs& inputs, Threads /*threads*/) const override {
    const Tensor rows = inputs.info(0).data.clone();
    std::vector<Tensor> maps;
    maps.reserve(rows.shape()[0]);
    if (rows.rank() == 1) maps.push_back(Tensor::map(labels_, rows));
    for (int64_t row = 0; rows.rank() == 2 && row < rows.shape()[0]; ++row)
      maps.push_back(Tensor::map(labels_, part_of(rows, 0, row, 1, false)));
    return {Tensor::sequence(std::move(maps))};
  }

 private:
  Tensor labels_;
};

/// Makes a row of [1, count] from a map.
class MapReader : public CollectionOperator {
 public:
  void infer_shapes(Inference& node) const override { node.set_shape({1, Dim::unknown()}); }

 protected:
  static DataType value_type(const Inputs& node) {
    if (node.type(0) != DataType::Map) fail(ErrorKind::InvalidModel, "its input must be a map");
    return node.info(0).item->type;
  }

  /// Puts each value at its place in `row`, unless that is outside.
  static Tensor scattered(Tensor row, std::span<const int64_t> places, const Tensor& given) {
    const Tensor values = given.cast(row.type());
    visit_width(row.type(), [&]<class T>() {
      for (size_t index = 0; index < places.size(); ++index) {
        if (places[index] >= 0 && places[index] < row.element_count())
          view_of(row).as<T>()[places[index]] = view_of(values).as<T>()[index];
      }
    });
    return row;
  }
};

class DictVectorizer final : public MapReader {
 public:
  explicit DictVectorizer(const Attributes& attributes)
      : DictVectorizer(attributes.any_of({"string_vocabulary", "int64_vocabulary"})) {}

  void infer_types(Inference& node) const override { node.set_type(value_type(node)); }
  void infer_shapes(Inference& node) const override { node.set_shape({1, count_}); }

  std::vector<Tensor> compute(const Inputs& inputs, Threads /*threads*/) const override {
    const std::span<const Tensor> map = inputs.info(0).data.items();
    require(vocabulary_.accepts(map[0].type()), "the vocabulary is not of the keys' type, {}", map[0].type());
    return {scattered(Tensor::zeros(map[1].type(), {1, count_}), integers_of(vocabulary_.places_of(map[0].clone())),
                      map[1])};
  }

 private:
  explicit DictVectorizer(const Tensor& vocabulary) : vocabulary_(vocabulary), count_(vocabulary.element_count()) {}

  KeyIndex vocabulary_;
  int64_t count_;
};

class CastMap final : public MapReader {
 public:
  explicit CastMap(const Attributes& attributes)
      : type_(std::array{DataType::Float32, DataType::String,
                         DataType::Int64}[attributes.choice<size_t>("cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"})]),
        keys_are_places_(attributes.choice<bool>("map_form", {"DENSE", "SPARSE"})),
        count_(attributes.integer("max_map", 1)) {}

  void infer_types(Inference& node) const override {
    value_type(node);
    node.set_type(type_);
  }

  std::vector<Tensor> compute(const Inputs& inputs, Threads /*threads*/) const override {
    const std::span<const Tensor> map = inputs.info(0).data.items();
    Ints places = integers_of(map[0]);
    if (!keys_are_places_) {
      Ints sorted = places;
      std::ranges::sort(sorted);
      for (int64_t& place : places) place = std::ranges::lower_bound(sorted, place) - sorted.begin();
    }
    const Shape shape{1, keys_are_places_ ? count_ : std::ssize(places)};
    return {scattered(Tensor::zeros(DataType::Int64, shape).cast(type_), places, map[1])};
  }

 private:
  DataType type_;
  bool keys_are_places_;
  int64_t count_;
};

}  // namespace

void add_maps(Registry& registry) {
  registry.add<ZipMap>("ai.onnx.ml.ZipMap", 1);
  registry.add<DictVectorizer>("ai.onnx.ml.DictVectorizer", 1);
  registry.add<CastMap>("ai.onnx.ml.CastMap", 1);
}

}  // namespace ortolan
