#include <ortolan/inspection.h>

#include <unordered_map>

#include "ops/operators.h"
#include "runtime/engine.h"

namespace ortolan {

Outline read_outline(const std::filesystem::path& file) {
  onnx::Source source(file, {});
  Outline outline;
  const auto read = [&] { return onnx::read_model({source, standard_operators(), {}, {}, &outline.nodes}); };
  onnx::StoredModel stored =
      with_context([&] { return text("cannot load {}", source.name()); }, [&] { return with_own_errors(read); });
  outline.metadata = std::move(stored.metadata);
  outline.inputs = std::move(stored.inputs);
  outline.outputs = std::move(stored.outputs);
  return outline;
}

std::vector<PlannedNode> Model::plan() const {
  std::vector<PlannedNode> planned;
  std::unordered_map<const Node*, size_t> places;
  for (const Node* node : engine_->plan().nodes()) {
    places[node] = planned.size();
    PlannedNode& entry = planned.emplace_back(PlannedNode{node->label(), node->type});
    if (engine_->plan().runs_on_device(*node)) entry.device = engine_->plan().accelerator()->device();
    for (const Value* input : node->inputs) {
      if (input == nullptr || engine_->plan().usage(*input).is_constant) continue;
      if (input->producer != nullptr) {
        entry.sources.push_back(places.at(input->producer));
      } else {
        entry.inputs.push_back(input->name);
      }
    }
    for (const Value* output : node->outputs) entry.outputs.push_back(output->info.as_port(output->name));
  }
  return planned;
}

}  // namespace ortolan
