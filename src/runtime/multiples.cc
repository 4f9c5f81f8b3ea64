// Which sizes a model's free axes take, found by trying them on its shape rules.
#include <map>

#include "runtime/engine.h"
#include "runtime/replay.h"

namespace ortolan {
namespace {

/// Input and axis, for all the free axes that have one name and so change together.
using Places = std::vector<std::pair<size_t, size_t>>;

std::vector<Places> free_axes(const std::vector<Port>& inputs) {
  std::vector<Places> groups;
  std::map<std::string, size_t> by_name;
  for (size_t input = 0; input < inputs.size(); ++input) {
    if (!inputs[input].dimensions || is_collection(inputs[input].type)) continue;
    for (size_t axis = 0; axis < inputs[input].dimensions->size(); ++axis) {
      const Dimension& dimension = (*inputs[input].dimensions)[axis];
      if (dimension.size) continue;
      const size_t group =
          dimension.is_named() ? by_name.emplace(dimension.name, groups.size()).first->second : groups.size();
      if (group == groups.size()) groups.emplace_back();
      groups[group].emplace_back(input, axis);
    }
  }
  return groups;
}

class Trial {
 public:
  Trial(const Plan& plan, const std::vector<Port>& inputs) : plan_(&plan) {
    for (const Port& port : inputs) inputs_.push_back(TensorInfo::of(port));
  }

  Trial with(const Places& places, int64_t size) const {
    Trial other = *this;
    for (const auto& [input, axis] : places) (*other.inputs_[input].shape)[axis] = size;
    return other;
  }

  bool fits() const { return !find_clash(plan_->graph(), plan_->written_nodes(), inputs_); }

 private:
  const Plan* plan_;
  std::vector<TensorInfo> inputs_;
};

/// One with many divisors that fits all these places at once.
std::optional<int64_t> round_size_for(const Places& places, const Trial& trial) {
  for (const int64_t size : {128 * 105, 64 * 7, 128 * 3, 256}) {
    if (trial.with(places, size).fits()) return size;
  }
  return std::nullopt;
}

/// Goes down from a size that fits, since a model may also have a greatest size.
int64_t multiple_of(const Places& places, const Trial& trial, int64_t start) {
  constexpr int64_t kLargestMultiple = 128;
  // Strides round their results, so a size may fit although its neighbour does not, at any scale.
  const auto all_multiples_fit = [&](int64_t multiple) {
    for (int64_t step = multiple; step <= kLargestMultiple; step *= 2) {
      if (!trial.with(places, start - step).fits()) return false;
    }
    return true;
  };
  for (int64_t multiple = 1; multiple <= kLargestMultiple; ++multiple) {
    if (start % multiple == 0 && all_multiples_fit(multiple)) return multiple;
  }
  return 1;
}

}  // namespace

std::vector<Shape> Model::size_multiples() const {
  constexpr size_t kMostTried = 16;
  std::vector<Shape> multiples;
  for (const Port& port : inputs()) multiples.emplace_back(port.dimensions ? port.dimensions->size() : 0, 1);
  const std::vector<Places> groups = free_axes(inputs());
  Places everywhere;
  for (const Places& places : groups) everywhere.insert(everywhere.end(), places.begin(), places.end());

  // A Reshape can fail only if all sizes are known; but they cannot all be alike if, say, one is of channels.
  const Trial unknown(engine_->plan(), inputs());
  const std::optional<int64_t> common = round_size_for(everywhere, unknown);
  const Trial trial = common ? unknown.with(everywhere, *common) : unknown;
  for (const Places& places : std::span(groups).first(std::min(groups.size(), kMostTried))) {
    const std::optional<int64_t> start = common ? common : round_size_for(places, trial);
    const int64_t multiple = start ? multiple_of(places, trial, *start) : 1;
    for (const auto& [input, axis] : places) multiples[input][axis] = multiple;
  }
  return multiples;
}

}  // namespace ortolan
