#include "ops/matmul.h"

#include <functional>

#include "base/integers.h"
#include "kernels/matrix.h"
#include "ops/linear_algebra.h"
#include "ops/operators.h"
#include "ops/product.h"

namespace ortolan {
namespace {

/// A stack of right-hand matrices, packed one after another.
class PackedStack {
 public:
  explicit PackedStack(const Shape& shape)
      : count_(element_count(shape, 0, shape.size() - 2)), depth_(shape[shape.size() - 2]), columns_(shape.back()) {}

  int64_t size() const { return count_ * Panels::size(depth_, columns_); }
  Panels panels(float* memory, int64_t index) const {
    return {memory + index * Panels::size(depth_, columns_), depth_, columns_};
  }

  void pack(Threads threads, const View& b, float* memory) const {
    const size_t rows = b.rank() - 2;
    const int64_t strip = 4 * kernels().panel_width;
    const int64_t strips = ceil_div(columns_, strip);
    threads.for_ranges(count_ * strips, static_cast<double>(depth_ * strip) / 2, [&](int64_t first, int64_t last) {
      for (int64_t task = first; task < last; ++task) {
        const Operand matrix{b.as<float>() + offset_of(task / strips, b.shape, b.strides, rows), b.strides[rows],
                             b.strides.back()};
        const int64_t column = task % strips * strip;
        panels(memory, task / strips).pack(at(matrix, 0, column), column, std::min(columns_, column + strip));
      }
    });
  }

 private:
  int64_t count_;
  int64_t depth_;
  int64_t columns_;
};

/// MatMul and Gemm differ in how they present A and B, and in what they add.
class MatrixProduct : public Product {
 public:
  /// Whether it neither transposes A nor scales anything.
  virtual bool is_plain() const { return !transposes_a_; }
  bool transposes_b() const { return transposes_b_; }

  Cost cost() const override { return Cost::Product; }
  bool runs_on_devices(const Inputs& /*inputs*/, size_t /*output_count*/) const override { return true; }

  /// Tensor cores read both operands along the depth.
  Axes order_on_device(size_t input, const Shape& shape) const override {
    return input == 1 && shape.size() == 2 && !transposes_b_ ? Axes{1, 0} : row_major_order(shape.size());
  }

  OperatorPtr prepare(Preparation& preparation) const override {
    const Inputs& inputs = preparation.inputs();
    if (!preparation.can_pack(1) || !accepts_rank(inputs.rank(1))) return nullptr;
    if (inputs.rank(1) == 2) return prepare_matrix(preparation);
    const auto pack = [&](const Tensor& weights, Allocator allocate) {
      const View b = right_matrices(view_of(weights));
      const PackedStack stack(b.shape);
      Memory memory = allocate(stack.size() * sizeof(float));
      stack.pack(Threads(1), b, reinterpret_cast<float*>(memory.get()));
      return memory;
    };
    const auto packed = preparation.pack<Memory>(1, "panels", pack);
    const auto prepared = std::static_pointer_cast<MatrixProduct>(clone());
    prepared->packed_ = Memory(packed, packed->get());
    return prepared;
  }

 protected:
  MatrixProduct(size_t own_input_count, bool transposes_a, bool transposes_b)
      : Product(own_input_count), transposes_a_(transposes_a), transposes_b_(transposes_b) {}

  virtual bool accepts_rank(size_t rank) const = 0;

  Dims product_shape(const Inputs& inputs) const override {
    Dims a = inputs.shape(0);
    Dims b = inputs.shape(1);
    require(accepts_rank(a.size()) && accepts_rank(b.size()), "inputs of rank {} and {} cannot be multiplied", a.size(),
            b.size());
    if (transposes_a_) std::swap(a[0], a[1]);
    if (transposes_b_) std::swap(b[0], b[1]);
    return matmul_shape(std::move(a), std::move(b));
  }

 private:
  std::optional<size_t> column_axis(const Inputs& inputs, size_t rank) const override {
    if (inputs.rank(1) == 1) return std::nullopt;
    return rank - 1;
  }

  OperatorPtr prepare_matrix(Preparation& preparation) const {
    const std::optional<Dims>& a = preparation.inputs().info(0).shape;
    const bool few_rows = a && has_few_rows(a, transposes_a_ ? 0 : a->size() - 1);
    const auto pack = [&](const Tensor& weights, Allocator allocate) {
      const View b = right_matrices(view_of(weights));
      return RightMatrix(accuracy_for(weights, few_rows), {b.as<float>(), b.strides[0], b.strides[1]}, b.shape[0],
                         b.shape[1], allocate);
    };
    const std::string form = text("matrix {} {} {}", transposes_b_, static_cast<int>(accuracy_), few_rows);
    const auto prepared = std::static_pointer_cast<MatrixProduct>(clone());
    prepared->matrix_ = preparation.pack<RightMatrix>(1, form, pack);
    return prepared;
  }

  /// B as [..., depth, columns].
  View right_matrices(View b) const {
    if (b.rank() == 1) {
      b.shape.push_back(1);
      b.strides.push_back(1);
    } else if (transposes_b_) {
      std::swap(b.shape[0], b.shape[1]);
      std::swap(b.strides[0], b.strides[1]);
    }
    return b;
  }

  /// A as [..., rows, depth].
  const View& left_input(Binder& binder) const {
    const View& a = binder.input(0);
    if (a.rank() == 1) return binder.reshape(a, {1, a.shape[0]});
    return transposes_a_ ? binder.transpose(a, {1, 0}) : a;
  }

  const View& right_input(Binder& binder) const {
    const View& b = binder.input(1);
    const View matrices = right_matrices(b);
    return binder.view(b, matrices.shape, matrices.strides);
  }

  /// The packed B, which is a constant unless a step is added here to pack it.
  const View& bind_right(Binder& binder, const PackedStack& stack) const {
    if (packed_) return binder.constant(Tensor::wrap(DataType::Float32, {stack.size()}, {1}, packed_.get(), packed_));
    const View& b = right_input(binder);
    const View& packed = binder.temporary(DataType::Float32, {stack.size()});
    binder.add_step([stack, &b, &packed](Threads threads) { stack.pack(threads, b, packed.as<float>()); }, {"pack"});
    return packed;
  }

  void add_product_task(Binder& binder, const View& out, const Tail& tail) const override {
    // A vector has lost its axis in the result, and in what is added to that.
    Shape shape = out.shape;
    if (binder.node().rank(1) == 1) shape.push_back(1);
    if (binder.node().rank(0) == 1) shape.insert(shape.size() - 1, 1);
    Tail matrix_tail{tail.program};
    for (const View* operand : tail.operands)
      matrix_tail.operands.push_back(&binder.reshape(binder.broadcast(*operand, out.shape), shape));
    add_matrix_task(binder, binder.reshape(out, shape), left_input(binder), right_input(binder),
                    accuracy_on_device(binder.node()), std::move(matrix_tail));
  }

  void bind_product(Binder& binder, const Shape& shape, const ProductOutput& out) const override {
    const View* given = &left_input(binder);
    const int64_t depth = given->shape.back();
    const StepNote note{matrix_ && matrix_->is_staged() ? matrix_->method() : "",
                        2.0 * static_cast<double>(element_count(shape)) * static_cast<double>(depth)};
    const Axes order = row_major_order(given->rank());
    const auto bind_rows = [&](const auto& multiply_rows) {
      const View& a = binder.conform(*given, {order, Layout::Packing::Rows});
      const int64_t stride = row_stride(a.shape, a.strides, order).value_or(0);
      binder.add_step([=, &a](Threads threads) { multiply_rows(threads, a.as<float>(), stride, out.destination()); },
                      note);
    };
    if (matrix_) return bind_rows(std::bind_front(&RightMatrix::multiply_rows, matrix_.get()));

    const Shape declared_b = to_shape(binder.node().shape(1));
    const Shape b_shape = right_matrices({nullptr, DataType::Float32, declared_b, declared_b}).shape;
    const PackedStack stack(b_shape);
    const View& packed = bind_right(binder, stack);
    if (element_count(b_shape, 0, b_shape.size() - 2) == 1) {
      return bind_rows([stack, &packed](Threads threads, const float* a, int64_t stride, const Destination& to) {
        multiply(threads, a, stride, stack.panels(packed.as<float>(), 0), to);
      });
    }

    // Each product of the batch picks its A by strides, and its B by number, which strides can count as well.
    const View& rows = binder.conform(*given, {order, Layout::Packing::Innermost});
    const Shape b_batch(b_shape.begin(), b_shape.end() - 2);
    const Shape batch = to_shape(broadcast_shapes(Dims(rows.shape.begin(), rows.shape.end() - 2), to_dims(b_batch)));
    const Strides b_numbers = broadcast_strides({nullptr, DataType::Float32, b_batch, dense_strides(b_batch)}, batch);
    Shape a_shape = batch;
    a_shape.push_back(rows.shape[rows.rank() - 2]);
    a_shape.push_back(depth);
    const View& a = binder.broadcast(rows, a_shape);

    binder.add_step(
        [=, &a, &packed](Threads threads) {
          const Destination all = out.destination();
          const int64_t height = a.shape[batch.size()];
          const int64_t stride = a.strides[batch.size()];
          for_each_block(
              threads, element_count(batch), height, depth, all.columns(), [&](int64_t index, const BlockRange& block) {
                const float* first_row =
                    a.as<float>() + offset_of(index, batch, a.strides, batch.size()) + block.row * stride;
                const Panels b = stack.panels(packed.as<float>(), offset_of(index, batch, b_numbers, batch.size()));
                multiply_block(LeftRows::plain(first_row, stride, depth), b,
                               all.part(index * height, height, 0, all.columns()), block);
              });
        },
        note);
  }

  bool transposes_a_;
  bool transposes_b_;
  std::shared_ptr<const RightMatrix> matrix_;  // If B is one constant matrix.
  Memory packed_;                              // If it is constant, but of another rank.
};

class MatMul final : public MatrixProduct {
 public:
  MatMul() : MatrixProduct(2, false, false) {}

 private:
  std::shared_ptr<Product> clone() const override { return std::make_shared<MatMul>(*this); }
  bool accepts_rank(size_t rank) const override { return rank >= 1; }
};

/// alpha A B + beta C
class Gemm final : public MatrixProduct {
 public:
  explicit Gemm(const Attributes& attributes)
      : MatrixProduct(3, attributes.flag("transA"), attributes.flag("transB")),
        alpha_(attributes.real("alpha", 1)),
        beta_(attributes.real("beta", 1)) {}

  bool is_plain() const override { return MatrixProduct::is_plain() && alpha_ == 1 && beta_ == 1; }

 private:
  std::shared_ptr<Product> clone() const override { return std::make_shared<Gemm>(*this); }
  bool accepts_rank(size_t rank) const override { return rank == 2; }

  Dims product_shape(const Inputs& inputs) const override {
    Dims shape = MatrixProduct::product_shape(inputs);
    require(!inputs.has(2) || may_broadcast_to(inputs.shape(2), shape),
            "C cannot be broadcast to the product's shape {}", shape);
    return shape;
  }

  void add_own_tail(Binder& binder, Tail& tail) const override {
    if (alpha_ != 1) tail.then(program_of({Opcode::Scale, alpha_}), {});
    if (!binder.node().has(2) || beta_ == 0) return;
    Program add{2, {}};
    add.append({Opcode::Add}, 0, beta_ == 1 ? 1 : add.append({Opcode::Scale, beta_}, 1));
    tail.then(add, {&binder.input(2)});
  }

  float alpha_;
  float beta_;
};

}  // namespace

std::optional<bool> transposes_weights_if_plain(const Operator& op) {
  const auto* product = dynamic_cast<const MatrixProduct*>(&op);
  return product != nullptr && product->is_plain() ? std::optional(product->transposes_b()) : std::nullopt;
}

Dims matmul_shape(Dims a, Dims b) {
  const bool a_is_vector = a.size() == 1;
  const bool b_is_vector = b.size() == 1;
  if (a_is_vector) a.insert(0, 1);
  if (b_is_vector) b.push_back(1);
  require(may_equal(a.back(), b[b.size() - 2]), "the left matrix has {} columns, but the right one has {} rows",
          a.back(), b[b.size() - 2]);

  Dims shape = broadcast_shapes({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
  if (!a_is_vector) shape.push_back(a[a.size() - 2]);
  if (!b_is_vector) shape.push_back(b.back());
  return shape;
}

void add_matrix_products(Registry& registry) {
  registry.add<MatMul>("MatMul", 2).otherwise(plain_matmul);
  registry.add<Gemm>("Gemm", {2, 3}).otherwise(plain_gemm);
}

}  // namespace ortolan
