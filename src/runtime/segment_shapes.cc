#include "runtime/segment_shapes.h"

#include "graph/evaluate.h"

namespace ortolan {
namespace {

// Larger values are computed in every run, or each binding would hold its own copy.
constexpr int64_t kMostElementsComputedAtBind = 4096;

/// A binding also keeps the strings of its latest run, since they cannot lie in the arena.
bool has_many_strings(const TensorInfo* info) {
  return info->type == DataType::String && product(*info->shape).number() > kMostElementsComputedAtBind;
}

}  // namespace

SegmentShapes::SegmentShapes(const Plan& plan, size_t begin, const LiveTensors& live) : plan_(plan), live_(live) {
  for (const Node* node : plan.nodes_until_cut(begin)) {
    if (!can_plan(*node) || !infer_node(*node)) break;
  }
}

bool SegmentShapes::computes_in_run(const Value& value) const {
  const auto found = slots_.find(&value);
  return found != slots_.end() && !found->second.is_input && !found->second.info.data;
}

const TensorInfo* SegmentShapes::info_of(const Value* value) {
  if (value == nullptr) return nullptr;
  if (plan_.usage(*value).is_constant) return &value->info;
  const auto [entry, is_new] = slots_.try_emplace(value);
  Slot& slot = entry->second;
  if (is_new) {
    slot.is_input = true;
    slot.info = TensorInfo::of(live_[value->id]);
    slot.info.data_varies = true;
    if (slot.info.data.element_count() > kMostFollowedElements || !slot.info.data.device().is_cpu())
      slot.info.data = {};
    inputs_.push_back(value);
  }
  return &slot.info;
}

bool SegmentShapes::is_same_in_every_run(const Node& node, const Inference& inference) const {
  if (node.op->reads_only_shapes()) return true;
  if (!node.op->is_foldable()) return false;
  for (size_t index = 0; index < inference.count(); ++index) {
    const bool is_fixed =
        !inference.has(index) || plan_.usage(*node.inputs[index]).is_constant || inference.constant(index) != nullptr;
    if (!is_fixed) return false;
  }
  for (size_t index = 0; index < inference.output_count(); ++index) {
    if (product(*inference.output(index).shape).number() > kMostElementsComputedAtBind) return false;
  }
  return true;
}

bool SegmentShapes::can_plan(const Node& node) const {
  const auto is_plain = [](const Value* value) { return value == nullptr || !is_collection(value->info.type); };
  const auto is_there = [&](const Value* value) {
    return value == nullptr || plan_.usage(*value).is_constant || slots_.contains(value) || live_[value->id];
  };
  return node.as<ImmediateOperator>() == nullptr && std::ranges::all_of(node.inputs, is_plain) &&
         std::ranges::all_of(node.outputs, is_plain) && std::ranges::all_of(node.inputs, is_there);
}

bool SegmentShapes::infer_node(const Node& node) {
  SmallVector<const TensorInfo*> inputs;
  SmallVector<TensorInfo*> outputs;
  for (const Value* input : node.inputs) inputs.push_back(info_of(input));
  for (const Value* output : node.outputs) {
    outputs.push_back(&slots_[output].info);
    outputs.back()->type = output->info.type;
  }

  Inference inference(Inputs(std::move(inputs)), outputs);
  const bool is_bound = at_node(node, inference, [&] {
    node.op->infer_shapes(inference);
    if (inference.lacked_data() || !std::ranges::all_of(outputs, &TensorInfo::has_fixed_shape)) return false;
    for (const TensorInfo* output : outputs) checked_byte_count(output->type, to_shape(*output->shape));
    return std::ranges::none_of(outputs, has_many_strings);
  });
  const bool is_computed = is_bound && is_same_in_every_run(node, inference);
  const bool changes_sides = !is_computed && is_on_device_ && is_on_device_ != plan_.runs_on_device(node);
  if (!is_bound || changes_sides) {
    for (const Value* output : node.outputs) slots_.erase(output);
    return false;
  }

  for (size_t index = 0; index < inference.count(); ++index) {
    if (inference.has(index) && inference.info(index).data_varies && inference.was_read(index)) {
      slot(*node.inputs[index]).data_was_read = true;
    }
  }
  if (!is_computed) is_on_device_ = plan_.runs_on_device(node);
  if (is_computed) {
    std::vector<Tensor> results = evaluate(node, inference, Threads(1));
    for (size_t index = 0; index < results.size(); ++index) outputs[index]->data = std::move(results[index]);
  }
  nodes_.push_back({&node, std::move(inference), is_computed});
  return true;
}

}  // namespace ortolan
