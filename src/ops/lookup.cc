#include "ops/lookup.h"

#include "base/convert.h"

namespace ortolan {
namespace {

class Lookup final : public ImmediateOperator {
 public:
  explicit Lookup(const Tensor& keys) : index_(keys) {}

  void infer_types(Inference& node) const override {
    if (!index_.accepts(node.type(0)))
      fail(ErrorKind::InvalidModel, "its keys are not of the input's type, {}", node.type(0));
    node.set_type(DataType::Int64);
  }

  void infer_shapes(Inference& node) const override { node.set_shape(node.shape(0)); }
  std::vector<Tensor> compute(const Inputs& inputs, Threads /*threads*/) const override {
    return {index_.places_of(inputs.dense(0))};
  }

 private:
  KeyIndex index_;
};

}  // namespace

KeyIndex::KeyIndex(const Tensor& keys) : key_type_(keys.type()), count_(keys.element_count()) {
  if (!keys) fail(ErrorKind::InvalidModel, "it has no keys");
  int64_t place = 0;
  if (key_type_ == DataType::String) {
    for (const std::string& key : keys.values<std::string>()) strings_.emplace(key, place++);
  } else {
    for (const int64_t key : codes_of(keys)) numbers_.emplace(key, place++);
  }
}

Ints KeyIndex::codes_of(const Tensor& numbers) const {
  if (!is_floating_point(key_type_)) return integers_of(numbers);
  Ints codes;
  for (const double value : doubles_of(numbers))
    codes.push_back(std::isnan(value) ? -1 : std::bit_cast<int64_t>(value + 0.0));
  return codes;
}

Tensor KeyIndex::places_of(const Tensor& values) const {
  Tensor places = Tensor::uninitialized(DataType::Int64, values.shape());
  const auto look_up = [&](const auto& table, const auto& wanted) {
    std::ranges::transform(wanted, places.mutable_values<int64_t>().begin(), [&](const auto& key) {
      const auto found = table.find(key);
      return found == table.end() ? count_ : found->second;
    });
  };
  key_type_ == DataType::String ? look_up(strings_, values.values<std::string>()) : look_up(numbers_, codes_of(values));
  return places;
}

Expr place_among(const Tensor& keys, const Expr& x) {
  return x.builder().add(std::make_shared<Lookup>(keys), {x})[0];
}

}  // namespace ortolan
