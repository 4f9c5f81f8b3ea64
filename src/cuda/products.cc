// Matrix products: by our own kernel where that is quicker, and otherwise by cuBLASLt. That reads matrices by columns,
// so it is given out' = right' left'.
#include <bit>

#include "base/fail.h"
#include "base/types.h"
#include "cuda/tails.h"
#include "cuda/tilings.h"

namespace ortolan::cuda {
namespace {

cudaDataType_t type_in_cublas(DataType type) {
  if (type == DataType::Float32) return CUDA_R_32F;
  return type == DataType::Float16 ? CUDA_R_16F : CUDA_R_16BF;
}

cublasComputeType_t arithmetic_for(const Queue& queue, const ProductTask& task) {
  if (task.out->type != DataType::Float32) return CUBLAS_COMPUTE_32F;
  if (task.accuracy == Accuracy::BFloat16) return CUBLAS_COMPUTE_32F_FAST_16BF;
  return queue.allows_tf32() ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

/// One operand, as a run of matrices in the library's terms.
struct Matrices {
  Matrices(const View& stack)
      : view(&stack),
        rows(stack.shape[stack.rank() - 2]),
        columns(stack.shape.back()),
        row_stride(stack.strides[stack.rank() - 2]),
        column_stride(stack.strides.back()) {}

  bool has_contiguous_rows() const {
    return (columns == 1 || column_stride == 1) && (rows == 1 || row_stride >= columns);
  }
  cublasOperation_t operation() const { return has_contiguous_rows() ? CUBLAS_OP_N : CUBLAS_OP_T; }

  Owned<cublasLtMatrixLayout_t> layout(int32_t count) const {
    const auto [length, lines] = has_contiguous_rows() ? std::pair(columns, rows) : std::pair(rows, columns);
    const int64_t distance = lines == 1 ? length : has_contiguous_rows() ? row_stride : column_stride;
    Owned<cublasLtMatrixLayout_t> made =
        make(blas().create_layout, blas().destroy_layout, type_in_cublas(view->type), length, lines, distance);
    blas().set_layout(made.get(), CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &count, sizeof count);
    blas().set_layout(made.get(), CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride, sizeof stride);
    return made;
  }

  const View* view;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;
  int64_t stride = 0;  // From one matrix of a call to the next.
};

class MatrixCall {
 public:
  MatrixCall(Queue& queue, const ProductTask& task)
      : queue_(queue), factor_(task.factor), matrices_{*task.right, *task.left, *task.out} {
    const std::array strides{task.right->strides, task.left->strides, task.out->strides};
    calls_ = merge_axes(task.out->shape, strides, row_major_order(task.out->rank() - 2));
    if (!calls_.shape.empty() && continues_rows()) lengthen_rows();
    const int32_t count = calls_.shape.empty() || calls_.shape.back() > kMostInOneCall ? 1 : take_batch();
    for (size_t operand = 0; operand < matrices_.size(); ++operand)
      layouts_[operand] = matrices_[operand].layout(count);

    product_ = make(blas().create_product, blas().destroy_product, arithmetic_for(queue, task), CUDA_R_32F);
    set(CUBLASLT_MATMUL_DESC_TRANSA, matrices_[kRight].operation());
    set(CUBLASLT_MATMUL_DESC_TRANSB, matrices_[kLeft].operation());

    // The library's own ReLU is not known to let NaN pass.
    const auto can_fuse = [&](const PlainTail& plain) {
      const bool lies_alike =
          plain.residual == nullptr || has_strides(*plain.residual, task.out->shape, task.out->strides);
      const bool is_aligned = plain.bias == nullptr || address_of(plain.bias->data) % kChunkBytes == 0;
      return !plain.activation && lies_alike && is_aligned;
    };
    const SplitTail tail = split_tail(queue, task.tail, *task.out, task.out->rank() - 1, can_fuse);
    fused_ = tail.fused;
    tail_ = tail.rest;
    if (fused_.bias != nullptr) set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
  }

  void operator()() {
    if (fused_.bias != nullptr) set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, address_of(fused_.bias->data));
    if (!method_) method_ = choose_method();
    const float residual_factor = fused_.residual != nullptr ? 1 : 0;
    for (int64_t call = 0; call < element_count(calls_.shape); ++call) {
      const auto start = [&](const View& view, size_t operand) {
        return view.data +
               offset_of(call, calls_.shape, calls_.strides[operand], calls_.shape.size()) * size_of(view.type);
      };
      blas().multiply(queue_.blas_handle(), product_.get(), &factor_, start(*matrices_[kRight].view, kRight),
                      layouts_[kRight].get(), start(*matrices_[kLeft].view, kLeft), layouts_[kLeft].get(),
                      &residual_factor, start(addend(), kOut), layouts_[kOut].get(), start(*matrices_[kOut].view, kOut),
                      layouts_[kOut].get(), &*method_, queue_.workspace(), Queue::kWorkspaceBytes, queue_.stream());
    }
    if (tail_) tail_();
  }

 private:
  enum : size_t { kRight, kLeft, kOut };

  static constexpr int64_t kMostInOneCall = 65535;

  template <class T>
  void set(cublasLtMatmulDescAttributes_t attribute, T value) const {
    blas().set_product(product_.get(), attribute, &value, sizeof value);
  }

  const View& addend() const { return fused_.residual != nullptr ? *fused_.residual : *matrices_[kOut].view; }

  /// Whether along the innermost of the leading axes the right matrix stays, and the others' rows just go on.
  bool continues_rows() const {
    const auto goes_on = [&](size_t operand) {
      const Matrices& own = matrices_[operand];
      const int64_t stride = calls_.strides[operand].back();
      return own.has_contiguous_rows() && (own.rows == 1 ? stride >= own.columns : stride == own.rows * own.row_stride);
    };
    return calls_.strides[kRight].back() == 0 && goes_on(kLeft) && goes_on(kOut);
  }

  void lengthen_rows() {
    for (const size_t operand : {kLeft, kOut}) {
      Matrices& own = matrices_[operand];
      own.row_stride = calls_.strides[operand].back() / own.rows;
      own.rows *= calls_.shape.back();
    }
    drop_innermost_axis();
  }

  int32_t take_batch() {
    const auto count = static_cast<int32_t>(calls_.shape.back());
    for (size_t operand = 0; operand < matrices_.size(); ++operand)
      matrices_[operand].stride = calls_.strides[operand].back();
    drop_innermost_axis();
    return count;
  }

  void drop_innermost_axis() {
    calls_.shape.pop_back();
    for (Strides& strides : calls_.strides) strides.pop_back();
  }

  /// It holds for every run, since an arena is aligned for anything.
  uint32_t alignment_of(const View& view, size_t operand) const {
    constexpr uint64_t kEnough = 256;
    uint64_t bits = kEnough | address_of(view.data) | matrices_[operand].stride * size_of(view.type);
    for (const int64_t stride : calls_.strides[operand]) bits |= stride * size_of(view.type);
    return 1U << std::countr_zero(bits);
  }

  cublasLtMatmulAlgo_t choose_method() const {
    const auto preference = make(blas().create_preference, blas().destroy_preference);
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      blas().set_preference(preference.get(), attribute, &value, sizeof value);
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{Queue::kWorkspaceBytes});
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(*matrices_[kRight].view, kRight));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(*matrices_[kLeft].view, kLeft));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(addend(), kOut));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(*matrices_[kOut].view, kOut));
    cublasLtMatmulHeuristicResult_t best{};
    int found = 0;
    blas().choose(queue_.blas_handle(), product_.get(), layouts_[kRight].get(), layouts_[kLeft].get(),
                  layouts_[kOut].get(), layouts_[kOut].get(), preference.get(), 1, &best, &found);
    require(found > 0, "cuBLASLt has no method for this product");
    return best.algo;
  }

  Queue& queue_;
  float factor_;
  std::array<Matrices, 3> matrices_;
  MergedAxes calls_;  // The leading axes that one call cannot cover.
  std::array<Owned<cublasLtMatrixLayout_t>, 3> layouts_;
  Owned<cublasLtMatmulDesc_t> product_;
  std::optional<cublasLtMatmulAlgo_t> method_;
  PlainTail fused_;
  Launch tail_;
};

}  // namespace

Launch launch_for(Queue& queue, const ProductTask& task) {
  if (const std::optional<TileTask> tiled = as_tile_task(queue, task)) {
    order_all_ways(queue, *tiled);
    if (const std::optional<Tiling> tiling = best_tiling(queue, *tiled)) return tile_launch(queue, *tiled, *tiling);
  }
  return MatrixCall(queue, task);
}

}  // namespace ortolan::cuda
