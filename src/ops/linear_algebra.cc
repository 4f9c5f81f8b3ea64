#include "ops/linear_algebra.h"

#include <cmath>

#include "graph/binder.h"
#include "kernels/matrix.h"
#include "ops/compose.h"
#include "ops/matmul.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

class PlainMatMul final : public Operator {
 public:
  void infer_types(Inference& node) const override {
    node.require_same_type();
    node.require_type(0, TypeList<double, int32_t, int64_t, uint32_t, uint64_t>::contains);
    node.set_type(node.type(0));
  }

  Cost cost() const override { return Cost::Product; }

  void infer_shapes(Inference& node) const override {
    require(node.rank(0) > 0 && node.rank(1) > 0, "a single number is not a matrix");
    node.set_shape(matmul_shape(node.shape(0), node.shape(1)));
  }

  void bind(Binder& binder) const override {
    const View* a = &binder.dense_input(0);
    const View* b = &binder.dense_input(1);
    if (a->rank() == 1) a = &binder.reshape(*a, {1, a->shape[0]});
    if (b->rank() == 1) b = &binder.reshape(*b, {b->shape[0], 1});
    const Shape shape = to_shape(matmul_shape(to_dims(a->shape), to_dims(b->shape)));
    binder.add_step([a, b, shape, &out = binder.dense_output()](Threads threads) {
      if (out.type == DataType::Float64) return compute<double>(threads, *a, *b, shape, out);
      // Signed and unsigned products have the same bits.
      size_of(out.type) == 4 ? compute<uint32_t>(threads, *a, *b, shape, out)
                             : compute<uint64_t>(threads, *a, *b, shape, out);
    });
  }

 private:
  template <class T>
  static void compute(Threads threads, const View& a, const View& b, const Shape& shape, const View& out) {
    const size_t batch_rank = shape.size() - 2;
    const int64_t rows = shape[batch_rank];
    const int64_t columns = shape.back();
    const int64_t depth = a.shape.back();
    const Strides a_strides = broadcast_strides(a, shape);
    const Strides b_strides = broadcast_strides(b, shape);
    threads.for_ranges(
        element_count(shape) / columns, static_cast<double>(depth * columns), [&](int64_t first, int64_t last) {
          std::fill(out.as<T>() + first * columns, out.as<T>() + last * columns, T{0});
          for (int64_t count = 0; first < last; first += count) {
            count = std::min(last - first, rows - first % rows);
            const T* left = a.as<T>() + offset_of(first / rows, shape, a_strides, batch_rank) + first % rows * depth;
            const T* right = b.as<T>() + offset_of(first / rows, shape, b_strides, batch_rank);
            multiply_add_plainly(left, right, count, depth, columns, out.as<T>() + first * columns);
          }
        });
  }
};

/// By elimination with partial pivoting.
double determinant(std::span<double> matrix, int64_t size) {
  const auto row = [&](int64_t index) { return matrix.subspan(index * size, size); };
  double result = 1;
  for (int64_t k = 0; k < size; ++k) {
    int64_t pivot = k;
    for (int64_t i = k + 1; i < size; ++i) {
      if (std::fabs(row(i)[k]) > std::fabs(row(pivot)[k]) || std::isnan(row(i)[k])) pivot = i;
    }
    if (pivot != k) std::ranges::swap_ranges(row(pivot), row(k));
    result *= pivot == k ? row(k)[k] : -row(k)[k];
    for (int64_t i = k + 1; i < size && row(k)[k] != 0; ++i) {
      const double factor = row(i)[k] / row(k)[k];
      for (int64_t j = k; j < size; ++j) row(i)[j] -= factor * row(k)[j];
    }
  }
  return result;
}

class Det final : public Operator {
 public:
  void infer_types(Inference& node) const override {
    node.require_type(0, Floats::contains);
    node.set_type(node.type(0));
  }

  Cost cost() const override { return Cost::Quadratic; }

  void infer_shapes(Inference& node) const override {
    const Dims& shape = node.shape(0);
    require(shape.size() >= 2 && may_equal(shape.back(), shape.end()[-2]), "the input must be square matrices");
    node.set_shape({shape.begin(), shape.end() - 2});
  }

  void bind(Binder& binder) const override {
    binder.add_step([&x = binder.dense_input(0), &out = binder.dense_output()](Threads threads) {
      const int64_t size = x.shape.back();
      threads.for_ranges(element_count(out.shape), std::pow(size + 2, 3), [&](int64_t first, int64_t last) {
        std::vector<double> matrix(size * size);
        Floats::visit(x.type, [&]<class T>() {
          for (int64_t index = first; index < last; ++index) {
            std::copy_n(x.as<T>() + index * size * size, matrix.size(), matrix.begin());
            out.as<T>()[index] = static_cast<T>(determinant(matrix, size));
          }
        });
      });
    });
  }
};

}  // namespace

void plain_matmul(Builder& node) {
  node.set_outputs(node.add(std::make_shared<PlainMatMul>(), {node.input(0), node.input(1)}));
}

void plain_gemm(Builder& node) {
  const Attributes& attributes = node.attributes();
  const float alpha = attributes.real("alpha", 1);
  const float beta = attributes.real("beta", 1);
  const DataType type = node.input(0).type();
  const DataType sum_type = alpha == std::trunc(alpha) && beta == std::trunc(beta) ? type : DataType::Float64;
  const auto matrix = [&](size_t index, std::string_view flag) {
    return transpose(node.input(index), attributes.flag(flag) ? Ints{1, 0} : Ints{0, 1});
  };
  const Expr product = cast(op("MatMul", {matrix(0, "transA"), matrix(1, "transB")}), sum_type) * alpha;
  node.set_output(cast(node.input(2) && beta != 0 ? product + cast(node.input(2), sum_type) * beta : product, type));
}

void add_linear_algebra(Registry& registry) {
  registry.add<Det>("Det", 1);
}

}  // namespace ortolan
