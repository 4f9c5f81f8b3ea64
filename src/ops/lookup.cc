#include "ops/lookup.h"

#include "base/convert.h"
#include "graph/binder.h"

namespace ortolan {
namespace {

class Lookup final : public Operator {
 public:
  Lookup(const Tensor& keys, bool refuses_others)
      : index_(keys), key_count_(keys.element_count()), refuses_others_(refuses_others) {}

  void infer_types(Inference& node) const override {
    if (!index_.accepts(node.type(0)))
      fail(ErrorKind::InvalidModel, "its keys are not of the input's type, {}", node.type(0));
    node.set_type(DataType::Int64);
  }

  void infer_shapes(Inference& node) const override { node.set_shape(node.shape(0)); }

  void bind(Binder& binder) const override {
    binder.add_step([this, &x = binder.dense_input(0), &out = binder.dense_output()](Threads) {
      const Tensor places = places_of(Tensor::wrap(x.type, x.shape, x.strides, x.data, nullptr));
      std::ranges::copy(places.values<int64_t>(), out.as<int64_t>());
    });
  }

 private:
  Tensor places_of(const Tensor& x) const {
    Tensor places = index_.places_of(x);
    const std::span<const int64_t> all = places.values<int64_t>();
    if (const auto other = refuses_others_ ? std::ranges::find(all, key_count_) : all.end(); other != all.end()) {
      const Tensor names = x.cast(DataType::String);
      fail(ErrorKind::Computation, "'{}' is not among its categories",
           names.values<std::string>()[other - all.begin()]);
    }
    return places;
  }

  KeyIndex index_;
  int64_t key_count_;
  bool refuses_others_;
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

Expr place_among(const Tensor& keys, const Expr& x, bool refuses_others) {
  return x.builder().add(std::make_shared<Lookup>(keys, refuses_others), {x})[0];
}

}  // namespace ortolan
