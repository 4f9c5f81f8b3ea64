// What an operator provides. It is immutable, and so shared by all the runs of a model.
#pragma once

#include <memory>

#include "base/memory.h"
#include "base/threads.h"
#include "base/view.h"
#include "graph/inference.h"

namespace ortolan {

class Binder;
class Operator;

using OperatorPtr = std::shared_ptr<const Operator>;

/// An operator's one chance, at load, to repack its weights.
class Preparation {
 public:
  /// Whether an input is a constant. Any other's shape is only declared, so nothing may be sized by it at load.
  virtual bool can_pack(size_t index) const = 0;

  /// What `make(value, allocate)` makes of a constant input; null if the input is not one. Nodes of any model that ask
  /// for the same `form` of equal constants share the result, so `form` must name all else that it depends on. The
  /// operator must not ask for that input again when it binds.
  template <class Packed>
  std::shared_ptr<const Packed> pack(size_t index, const std::string& form,
                                     FunctionRef<Packed(const Tensor&, Allocator)> make) {
    const auto erased = [&](const Tensor& value, Allocator allocate) {
      return std::make_shared<const Packed>(make(value, allocate));
    };
    return std::static_pointer_cast<const Packed>(pack_any(index, form, erased));
  }

  virtual const Inputs& inputs() const = 0;

 protected:
  using Make = FunctionRef<std::shared_ptr<const void>(const Tensor&, Allocator)>;

  ~Preparation() = default;

  virtual std::shared_ptr<const void> pack_any(size_t index, const std::string& form, Make make) = 0;
};

/// How an operator's work can grow, which bounds what is computed at load, and tells whether a device repays its
/// copies.
enum class Cost {
  Linear,     // With the elements that it reads and writes.
  Product,    // As a product of matrices.
  Quadratic,  // Each output may read all of an input.
};

class Operator {
 public:
  virtual ~Operator() = default;

  /// Checks the input types and sets the output types. By default, any type passes from input 0 to every output.
  virtual void infer_types(Inference& node) const {
    for (size_t output = 0; output < node.output_count(); ++output) node.set_type(node.type(0), output);
  }

  /// Checks the input shapes, whose ranks are known, and sets the output shapes. Runs at load, over symbols, and again
  /// at bind, over numbers; whatever bind() needs to know must be asked for here.
  virtual void infer_shapes(Inference& node) const = 0;

  /// For operators that exporters use on shapes: the elements of a small integer output. Runs only at load.
  virtual std::optional<Dims> infer_contents(const Inference& /*node*/) const { return std::nullopt; }

  /// An operator that does the same with packed weights, or null.
  virtual OperatorPtr prepare(Preparation& /*preparation*/) const { return nullptr; }

  /// Says how to compute the outputs for the shapes at hand. It is not called if they are all empty.
  virtual void bind(Binder& binder) const = 0;

  /// Whether bind() serves a device too. It is asked at load, of nodes whose types and ranks any device takes.
  virtual bool runs_on_devices(const Inputs& /*inputs*/, size_t /*output_count*/) const { return false; }

  /// The order in which a device is to hold an input that is a weight.
  virtual Axes order_on_device(size_t /*input*/, const Shape& shape) const { return row_major_order(shape.size()); }

  /// Whether the outputs depend on nothing but the inputs' shapes.
  virtual bool reads_only_shapes() const { return false; }

  virtual Cost cost() const { return Cost::Linear; }

  /// False if it must run each time even when its inputs are constants.
  virtual bool is_foldable() const { return true; }

  /// Whether inputs may be sequences, maps or empty optionals.
  virtual bool takes_collections() const { return false; }

  /// False where an old version's attributes give the node a meaning that its type does not have today.
  virtual bool has_usual_meaning() const { return true; }

  /// Whether its one output is a changed copy of input 0, which it can make even if they have the same memory.
  virtual bool can_update_in_place() const { return false; }

  /// Whether the output is the inputs laid end to end along joined_axis(), so that their producers can write in place.
  virtual bool joins_inputs() const { return false; }
  virtual size_t joined_axis(size_t /*rank*/) const { return 0; }
};

/// An operator that asks the binder only for views, copies and programs, which any device has.
class PortableOperator : public Operator {
 public:
  bool runs_on_devices(const Inputs& /*inputs*/, size_t /*output_count*/) const final { return true; }
};

/// An operator that cannot be planned, because the sizes of its outputs come out of the computation or because they are
/// not plain numbers. It ends a segment. Its shape rule says as much as is known beforehand.
class ImmediateOperator : public Operator {
 public:
  virtual std::vector<Tensor> compute(const Inputs& inputs, Threads threads) const = 0;

  void bind(Binder& /*binder*/) const final {}
};

}  // namespace ortolan
