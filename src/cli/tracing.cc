#include "tracing.h"

#include <ranges>
#include <set>

#include "formats/failure.h"
#include "running.h"

namespace ortolan::cli {

Tracer::Tracer(const Request& request, const Outline& outline, const std::vector<NamedTensor>& inputs)
    : request_(request), outline_(outline), inputs_(inputs) {
  for (const WrittenNode& node : outline.nodes) {
    for (const std::string& output : node.outputs) producers_[output] = &node;
  }
}

const WrittenNode* Tracer::producer_of(const std::string& value) const {
  const auto found = producers_.find(value);
  return found == producers_.end() ? nullptr : found->second;
}

std::vector<std::string> Tracer::values_before(const std::string& value) const {
  std::set<std::string> needed{value};
  std::vector<std::string> values;
  for (const WrittenNode& node : std::views::reverse(outline_.nodes)) {
    const size_t count = values.size();
    std::ranges::copy_if(node.outputs, std::back_inserter(values),
                         [&](const auto& name) { return needed.contains(name); });
    if (values.size() > count) needed.insert(node.inputs.begin(), node.inputs.end());
  }
  std::ranges::reverse(values);
  return values;
}

Culprit Tracer::origin_of_nan(const Model& model, const std::string& output) const {
  std::map<std::string, Tensor> values;
  for (const auto& [name, tensor] : inputs_) values[name] = tensor;
  for (const auto& [name, tensor] : run_once(request_, model, inputs_, values_before(output))) values[name] = tensor;
  const auto is_tainted = [&](const std::string& name) {
    if (!values.contains(name)) values[name] = run_once(request_, model, inputs_, {name})[0];  // A weight.
    return has_nan(values[name]);
  };
  const auto is_tainted_result = [&](const std::string& name) {
    return values.contains(name) && has_nan(values[name]);
  };

  std::string value = output;
  while (const WrittenNode* node = producer_of(value)) {
    // Each weight takes a load to fetch, so they are the last suspects.
    auto tainted = std::ranges::find_if(node->inputs, is_tainted_result);
    if (tainted == node->inputs.end()) tainted = std::ranges::find_if(node->inputs, is_tainted);
    if (tainted == node->inputs.end())
      return {node, value, fmt::format("it makes NaN from '{}', which had none", fmt::join(node->inputs, "', '"))};
    value = *tainted;
  }
  const bool is_input = std::ranges::count(inputs_, value, &NamedTensor::name) > 0;
  return {nullptr, value, is_input ? "this input has NaN in it" : "this weight has NaN in it"};
}

Culprit Tracer::first_difference(const Model& rewritten, const Model& plain, const std::string& output,
                                 double tolerance) const {
  std::set<std::string> computed{output};
  for (const PlannedNode& node : rewritten.plan()) {
    for (const Port& port : node.outputs) computed.insert(port.name);
  }
  std::vector<std::string> names = values_before(output);
  std::erase_if(names, [&](const std::string& name) { return !computed.contains(name); });
  const Outputs got = run_once(request_, rewritten, inputs_, names);
  const Outputs wanted = run_once(request_, plain, inputs_, names);
  for (size_t index = 0; index < names.size(); ++index) {
    const Difference difference = compare(got[index], wanted[index]);
    if (difference.error > tolerance)
      return {producer_of(names[index]), names[index], "after rewriting it gives " + difference.where};
  }
  return {producer_of(output), output, "the difference goes away when the values before it are fetched"};
}

}  // namespace ortolan::cli
