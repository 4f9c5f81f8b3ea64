// The second half of binding: a place in memory for every value, and the steps that compute them.
#include <bit>

#include "base/budget.h"
#include "runtime/arena_plan.h"
#include "runtime/devices.h"
#include "runtime/segment_shapes.h"

namespace ortolan {
namespace {

using PlacedView = Segment::PlacedView;

class SegmentBinder final : public Binder {
 public:
  SegmentBinder(const Plan& plan, size_t begin, const LiveTensors& live, DeviceQueue* queue, Segment& segment)
      : plan_(plan), shapes_(plan, begin, live), segment_(segment) {
    segment_.end = begin + shapes_.nodes().size();
    if (shapes_.is_on_device()) segment_.device = {queue};
    for (const Value* value : shapes_.inputs()) add_input(*value, live[value->id]);
  }

  void bind_all() {
    for (const SegmentShapes::InferredNode& inferred : shapes_.nodes()) {
      node_ = inferred.node;
      const size_t first_step = segment_.steps.size();
      at_node(*node_, inferred.inference, [&] {
        if (!inferred.is_computed) bind_node(*node_->op, inferred.inference);
        for (const Value* output : node_->outputs) {
          if (leaves_segment(*output)) is_on_device() ? deliver_in_arena(*output) : deliver(*output);
        }
      });
      if (segment_.steps.size() > first_step) record_origin(inferred.inference, first_step);
      ++time_;
    }
    note_inputs_read();
    chain_layers();
    place_buffers();
  }

  const View& input(size_t index) override {
    const Value& value = *node_->inputs[index];
    return is_on_device() && plan_.usage(value).is_constant ? constant(plan_.device_weight(*node_, index))
                                                            : view_of_value(value);
  }

  const View& output(size_t index, const Layout& layout) override {
    constexpr int kDeepestJoin = 64;
    return place(*node_->outputs[index], layout, kDeepestJoin);
  }

  void set_output(size_t index, const View& view) override { shapes_.slot(*node_->outputs[index]).view = &view; }

  const View& temporary(DataType type, const Shape& shape, const Axes& order) override {
    if (type == DataType::String)
      return view(constant(Tensor::uninitialized(type, shape)), shape, dense_strides(shape, order), 0);
    const size_t bytes = checked_byte_count(type, shape);
    // An operator may go on to make tables as long as its output.
    with_context([&] { return text("{}{}", type, shape); }, [&] { require_room(static_cast<double>(bytes)); });
    return add_view({nullptr, type, shape, dense_strides(shape, order)}, add_buffer(bytes, nullptr));
  }

  const View& constant(const Tensor& tensor) override {
    if (is_on_device() && tensor.device().is_cpu()) return constant(copy_to_device(*plan_.accelerator(), tensor));
    segment_.constants.push_back(tensor.owner());
    return add_view(view_of(tensor), PlacedView::kConstant);
  }

  const View& view(const View& base, Shape shape, Strides strides, int64_t offset) override {
    const PlacedView& placed = placement(base);
    const int64_t bytes = offset * static_cast<int64_t>(size_of(base.type));
    const bool has_address = placed.buffer == PlacedView::kConstant || is_on_device();
    auto* data = has_address ? std::bit_cast<std::byte*>(std::bit_cast<intptr_t>(base.data) + bytes) : nullptr;
    return add_view({data, base.type, std::move(shape), std::move(strides)}, placed.buffer, placed.offset + bytes);
  }

  void add_step(Step step, StepNote note) override {
    if (is_on_device()) fail(ErrorKind::Unsupported, "it cannot run on a device with these inputs");
    segment_.steps.push_back({std::move(step), note, nullptr, time_});
  }

  bool is_on_device() const override { return segment_.device.has_value(); }

  bool has_kernel_for(const Task& task) const override { return segment_.device.value().queue->has_kernel_for(task); }

  void add_task(Task&& task, StepNote note) override {
    Segment::DeviceState& device = segment_.device.value();
    const auto step = [launch = device.queue->prepare(std::move(task)), &device](Threads) {
      launch();
      if (device.waits_for_each_step) device.queue->finish();
    };
    segment_.steps.push_back({step, note, nullptr, time_});
  }

  void add_layer(WindowLayer layer, StepNote note) override {
    if (layer.can_run_in_bands && layer.window.rank() == 2 && plan_.rewrites()) {
      const bool follows = !layers_.empty() && layers_.back().step + 1 == segment_.steps.size() &&
                           layers_.back().layer.output == layer.input && layers_.back().result == node_->inputs[0] &&
                           node_->inputs[0]->use_count == 1;
      layers_.push_back({layer, &node_->output(), segment_.steps.size(), time_, follows});
    }
    Binder::add_layer(std::move(layer), note);
  }

 private:
  struct BoundLayer {
    WindowLayer layer;
    const Value* result;
    size_t step;
    size_t time;
    bool is_sole_reader;  // Of the layer before it.
  };

  void chain_layers() {
    for (std::span<const BoundLayer> rest = layers_; !rest.empty();) rest = rest.subspan(chain_leading_layers(rest));
    std::erase_if(segment_.steps, [](const Segment::BoundStep& step) { return !step.run; });
  }

  /// Chains as many as pay, and returns their number. A layer that stays alone counts as 1.
  size_t chain_leading_layers(std::span<const BoundLayer> candidates) {
    std::vector<WindowLayer> layers{candidates[0].layer};
    std::optional<BandChain> longest;
    for (const BoundLayer& next : candidates.subspan(1)) {
      if (!next.is_sole_reader) break;
      layers.push_back(next.layer);
      BandChain chain(layers, plan_.threads().size());
      if (!chain.pays()) break;
      longest = std::move(chain);
    }
    if (!longest) return 1;
    const size_t count = longest->layer_count();
    replace_layers(candidates.first(count), std::move(*longest));
    return count;
  }

  /// The chain becomes the last layer's step, and works in what was the first layer's output. The other steps are
  /// left empty.
  void replace_layers(std::span<const BoundLayer> layers, BandChain chain) {
    const size_t begin = layers.front().time;
    const size_t end = layers.back().time;
    for (Lifetime& buffer : lifetimes_) {
      if (buffer.last >= begin && buffer.last < end) buffer.last = end;
    }
    Segment::BoundStep& step = segment_.steps[layers.back().step];
    for (const BoundLayer& inner : layers.first(layers.size() - 1)) {
      lifetimes_[placement(*inner.layer.output).buffer].bytes = 0;
      step.note.flops += std::exchange(segment_.steps[inner.step], {}).note.flops;
    }
    const View& memory = *layers.front().layer.output;
    lifetimes_[placement(memory).buffer].bytes = chain.working_bytes();
    step.run = [chain = std::move(chain), &memory](Threads threads) { chain.run(threads, memory.as<float>()); };
    step.note.method = "banded";
  }

  static const PlacedView& placement(const View& view) { return static_cast<const PlacedView&>(view); }

  bool start_together(const View& a, const View& b) const override {
    return placement(a).buffer == placement(b).buffer && placement(a).offset == placement(b).offset && a.data == b.data;
  }

  void record_origin(const Inputs& inputs, size_t first_step) {
    Segment::Origin& origin =
        segment_.origins.emplace_back(Segment::Origin{node_, &view_of_value(node_->output()), {}});
    for (size_t index = 0; index < inputs.count(); ++index) {
      if (!inputs.has(index)) continue;
      origin.input_shapes.push_back(std::ssize(inputs.shape(index)));
      for (const Dim& size : inputs.shape(index)) origin.input_shapes.push_back(size.number());
    }
    for (Segment::BoundStep& step : std::span(segment_.steps).subspan(first_step)) step.origin = &origin;
  }

  /// `tensor` is the live tensor that the buffer is, or null for a part of the arena.
  size_t add_buffer(size_t bytes, const Value* tensor) {
    lifetimes_.push_back({bytes, time_, time_});
    buffer_tensors_.push_back(tensor);
    return lifetimes_.size() - 1;
  }

  const View& add_view(View view, size_t buffer, int64_t offset = 0) {
    return segment_.views.emplace_back(PlacedView{std::move(view), buffer, offset});
  }

  void add_input(const Value& value, const Tensor& tensor) {
    SegmentShapes::Slot& slot = shapes_.slot(value);
    segment_.inputs.push_back(
        {&value, tensor.shape(), tensor.strides(), slot.data_was_read ? tensor.clone() : Tensor()});
    const size_t buffer = is_on_device() ? add_buffer(tensor.byte_count(), nullptr) : add_buffer(0, &value);
    const Strides strides = is_on_device() ? dense_strides(tensor.shape()) : tensor.strides();
    slot.view = &add_view({nullptr, tensor.type(), tensor.shape(), strides}, buffer);
  }

  void note_inputs_read() {
    for (Segment::Input& input : segment_.inputs) {
      const SegmentShapes::Slot& slot = shapes_.slot(*input.value);
      if (slot.is_read_in_run) input.view = slot.view;
      if (!slot.is_read_in_run) lifetimes_[placement(*slot.view).buffer].bytes = 0;
    }
  }

  /// Also keeps the memory behind it alive until the present node.
  const View& view_of_value(const Value& value) {
    if (plan_.usage(value).is_constant) return constant(value.info.data);
    SegmentShapes::Slot& slot = shapes_.slot(value);
    if (slot.view == nullptr) slot.view = &constant(slot.info.data);
    slot.is_read_in_run = true;
    if (const size_t buffer = placement(*slot.view).buffer; buffer != PlacedView::kConstant)
      lifetimes_[buffer].last = time_;
    return *slot.view;
  }

  bool leaves_segment(const Value& value) const {
    return value.use_count > 0 && plan_.usage(value).last_reader >= segment_.end;
  }

  /// A value goes straight into the Concat that will read it, or straight into the order in which it will be
  /// delivered, if its producer can write there. A Concat's output is placed by the first input to arrive.
  const View& place(const Value& value, const Layout& layout, int join_depth) {
    SegmentShapes::Slot& slot = shapes_.slot(value);
    if (slot.view != nullptr) return view_of_value(value);
    const Shape shape = to_shape(*slot.info.shape);
    const DataType type = is_on_device() ? plan_.type_on_device(value) : slot.info.type;
    if (leaves_segment(value) && layout.admits(shape, dense_strides(shape))) {
      return *(slot.view = &Binder::temporary(type, shape));
    }
    const Node* joiner = plan_.usage(value).joiner;
    if (joiner != nullptr && join_depth > 0 && element_count(shape) > 0 && shapes_.computes_in_run(joiner->output())) {
      const View& whole = place(joiner->output(), {layout.order, Layout::Packing::Any}, join_depth - 1);
      const size_t axis = joiner->op->joined_axis(shape.size());
      if (whole.type == type && layout.admits(shape, whole.strides))
        return *(slot.view = &slice(whole, axis, start_in_joiner(value, axis), shape[axis]));
    }
    return *(slot.view = &temporary(type, shape, layout.order));
  }

  int64_t start_in_joiner(const Value& value, size_t axis) {
    const Plan::Usage& usage = plan_.usage(value);
    std::vector<int64_t>& starts = joined_starts_[usage.joiner];
    if (starts.empty()) starts.push_back(0);
    while (starts.size() <= usage.joiner_input) {
      const Value& earlier = *usage.joiner->inputs[starts.size() - 1];
      const TensorInfo& info = plan_.usage(earlier).is_constant ? earlier.info : shapes_.slot(earlier).info;
      starts.push_back(starts.back() + (*info.shape)[axis].number());
    }
    return starts[usage.joiner_input];
  }

  /// Makes the value's buffer a tensor of its own if it is exactly that value, and otherwise copies.
  void deliver(const Value& value) {
    const PlacedView& view = placement(view_of_value(value));
    const size_t bytes = checked_byte_count(view.type, view.shape);
    segment_.outputs.push_back({&value, view.shape});
    const bool is_in_arena = view.buffer != PlacedView::kConstant && buffer_tensors_[view.buffer] == nullptr;
    if (is_in_arena && lifetimes_[view.buffer].bytes == bytes &&
        Layout::dense(view.rank()).admits(view.shape, view.strides)) {
      buffer_tensors_[view.buffer] = &value;
      lifetimes_[view.buffer].bytes = 0;  // It takes no room in the arena any more.
    } else {
      copy(add_view({nullptr, view.type, view.shape, dense_strides(view.shape)}, add_buffer(0, &value)), view);
    }
  }

  void deliver_in_arena(const Value& value) {
    const TensorInfo& info = shapes_.slot(value).info;
    Segment::Output output{&value, to_shape(*info.shape), nullptr, info.data};
    if (!output.known) {
      const View& stored = view_of_value(value);
      const bool is_ready =
          stored.type == info.type && Layout::dense(stored.rank()).admits(stored.shape, stored.strides);
      output.view = is_ready ? &stored : &Binder::temporary(info.type, output.shape);
      copy(*output.view, stored);
      const size_t buffer = placement(*output.view).buffer;
      if (buffer != PlacedView::kConstant) kept_buffers_.push_back(buffer);
    }
    segment_.outputs.push_back(std::move(output));
  }

  void place_buffers() {
    for (const size_t buffer : kept_buffers_) lifetimes_[buffer].last = time_;
    segment_.arena_bytes = plan_arena(lifetimes_, kGuardBytes);
    if (kGuardBytes > 0 && !is_on_device()) segment_.guarded_buffers = lifetimes_;
    if (segment_.arena_bytes > 0) {
      const Node* node = shapes_.nodes()[std::ranges::max(lifetimes_, {}, &Lifetime::bytes).first].node;
      segment_.hungriest_node = node->origin ? node->origin.get() : node;
    }
    for (PlacedView& view : segment_.views) {
      if (view.buffer == PlacedView::kConstant) continue;
      if (const Value* tensor = buffer_tensors_[view.buffer]) {
        segment_.outer_views.push_back({&view, tensor->id});
      } else {
        view.offset += static_cast<int64_t>(lifetimes_[view.buffer].offset);
        segment_.arena_views.push_back(&view);
      }
    }
  }

  const Plan& plan_;
  SegmentShapes shapes_;
  Segment& segment_;
  const Node* node_ = nullptr;
  size_t time_ = 0;
  std::vector<BoundLayer> layers_;
  std::vector<Lifetime> lifetimes_;
  std::vector<const Value*> buffer_tensors_;
  std::vector<size_t> kept_buffers_;  // Until the segment ends.
  std::unordered_map<const Node*, std::vector<int64_t>> joined_starts_;
};

}  // namespace

std::unique_ptr<Segment> bind_segment(const Plan& plan, size_t begin, const LiveTensors& live, DeviceQueue* queue) {
  auto segment = std::make_unique<Segment>();
  SegmentBinder(plan, begin, live, queue, *segment).bind_all();
  return segment;
}

}  // namespace ortolan
