#include "graph/evaluate.h"

#include <forward_list>

#include "base/budget.h"
#include "graph/binder.h"

namespace ortolan {
namespace {

class ImmediateBinder final : public Binder {
 public:
  ImmediateBinder(size_t output_count, Threads threads) : threads_(threads), outputs_(output_count) {}

  std::vector<Tensor> run(const Operator& op, const Inference& node) && {
    bind_node(op, node);
    return std::move(outputs_);
  }

  const View& input(size_t index) override { return constant(node().info(index).data); }
  const View& constant(const Tensor& tensor) override { return keep(view_of(tensor), tensor.owner()); }

  const View& output(size_t index, const Layout& layout) override {
    const DataType type = node().output(index).type;
    const Shape shape = output_shape(index);
    if (layout.admits(shape, dense_strides(shape)))
      return constant(outputs_[index] = Tensor::uninitialized(type, shape));
    const View& arranged = temporary(type, shape, layout.order);
    set_output(index, arranged);
    return arranged;
  }

  void set_output(size_t index, const View& view) override {
    outputs_[index] = Tensor::wrap(view.type, view.shape, view.strides, view.data, owner_of(view));
  }

  const View& temporary(DataType type, const Shape& shape, const Axes& order) override {
    const Tensor memory = Tensor::uninitialized(type, shape);
    return keep({view_of(memory).data, type, shape, dense_strides(shape, order)}, memory.owner());
  }

  const View& view(const View& base, Shape shape, Strides strides, int64_t offset) override {
    std::byte* data = base.data + offset * static_cast<int64_t>(size_of(base.type));
    return keep({data, base.type, std::move(shape), std::move(strides)}, owner_of(base));
  }

  void add_step(Step step, StepNote /*note*/) override { step(threads_); }

 private:
  struct OwnedView : View {
    std::shared_ptr<const void> owner;
  };

  static const std::shared_ptr<const void>& owner_of(const View& view) {
    return static_cast<const OwnedView&>(view).owner;
  }

  const View& keep(View view, std::shared_ptr<const void> owner) {
    return views_.emplace_front(OwnedView{std::move(view), std::move(owner)});
  }

  bool start_together(const View& a, const View& b) const override { return a.data == b.data; }

  Threads threads_;
  std::forward_list<OwnedView> views_;
  std::vector<Tensor> outputs_;
};

/// An empty tensor takes no memory however long its other axes are, but an operator may make a table along one.
void require_room_for_empty_axes(const Inputs& inputs) {
  for (size_t index = 0; index < inputs.count(); ++index) {
    const Tensor* tensor = inputs.has(index) ? &inputs.info(index).data : nullptr;
    if (tensor != nullptr && *tensor && tensor->element_count() == 0)
      require_room(static_cast<double>(std::ranges::max(tensor->shape())) * sizeof(int64_t));
  }
}

}  // namespace

std::vector<Tensor> evaluate(const Node& node, const Inputs& inputs, Threads threads) {
  std::vector<TensorInfo> infos(node.outputs.size());
  SmallVector<TensorInfo*> outputs;
  for (size_t index = 0; index < infos.size(); ++index) {
    infos[index].type = node.outputs[index]->info.type;
    outputs.push_back(&infos[index]);
  }
  Inference inference(inputs, std::move(outputs));
  return at_node(node, inputs, [&] {
    for (size_t index = 0; index < inputs.count() && !node.op->takes_collections(); ++index) {
      require(!inputs.has(index) || inputs.type(index) != DataType::Undefined, "input {} is an empty optional", index);
    }
    node.op->infer_shapes(inference);
    if (const auto* immediate = node.as<ImmediateOperator>()) {
      require_room_for_empty_axes(inputs);
      std::vector<Tensor> results = immediate->compute(inputs, threads);
      results.resize(infos.size());
      return results;
    }
    require(std::ranges::all_of(infos, &TensorInfo::has_fixed_shape), "the inputs do not decide the output's shape");
    return ImmediateBinder(infos.size(), threads).run(*node.op, inference);
  });
}

}  // namespace ortolan
