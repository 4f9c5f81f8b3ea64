// The work that operators can hand to a device. A task says what to compute on which views, and nothing of how.
//
// Reals are float32, float16 or bfloat16 in memory, and float32 in arithmetic. Until it runs, a view's `data` says only
// how it will be aligned.
#pragma once

#include <variant>

#include "graph/tail.h"
#include "kernels/attention.h"
#include "kernels/window.h"

namespace ortolan {

/// Bounds on the nodes that go to a device, whose kernels take all sizes and strides as arguments.
inline constexpr size_t kMostDeviceAxes = 8;
inline constexpr size_t kMostDeviceOperands = 20;

// In the first two, the inputs are broadcast to `out`, and may be `out` itself.

struct ProgramTask {
  Program program;
  const View* out;
  Views inputs;
};

/// An elementwise function on other types than float32, with the meaning of ONNX's operator of that name.
struct PrimitiveTask {
  enum class Kind {
    Cast,
    Where,
    Equal,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    And,
    Or,
    Xor,
    Not,
    IsNaN,
    Add,
    Sub,
    Mul,
    Min,
    Max
  };

  Kind kind;
  const View* out;
  Views inputs;
};

/// Each element is that of `data` in its place, moved by its index along one axis. The run fails on a bad index.
struct GatherTask {
  const View* out;
  const View* data;     // With a stride of 0 where the indices choose.
  const View* indices;  // Broadcast to `out`. Negative ones count from the end.
  int64_t axis_size;
  int64_t axis_stride;
};

/// A function of each row of reals. All views are broadcast to the first input's shape.
struct RowTask {
  enum class Kind {
    // For these, `out` has size 1 along the row.
    Sum,
    Mean,
    SumOfSquares,
    L2,
    Max,
    Min,

    Softmax,
    LogSoftmax,
    SoftmaxOrZeros,  // Zeros in place of NaN.

    // These have a scale and a bias as inputs 1 and 2.
    LayerNormalization,
    RmsNormalization,
  };

  Kind kind;
  const View* out;
  Views inputs;
  Axes row_axes;
  float epsilon = 0;
};

/// On reals [batch, channels, spatial...], with up to three spatial axes.
struct PoolTask {
  Reduction reduction;  // Sum or Max.
  const View* out;
  const View* image;
  Window window;
};

/// Stacks of matrices of one type, with the same leading axes. Each matrix has contiguous rows or columns that do not
/// overlap, those of `out` being rows. No stride is negative and no axis is empty.
struct ProductTask {
  const View* out;
  const View* left;
  const View* right;
  float factor;  // It comes before the tail, and before any rounding to narrow floats.
  Tail tail;
  Accuracy accuracy;
};

/// All three have one type and two or three spatial axes, and `out` has evenly spaced pixels. Any device takes it if
/// all are dense and channels-last, and the padding is alike on both sides.
struct ConvolutionTask {
  const View* out;
  const View* image;
  const View* weights;
  Window window;
  int64_t groups;
  Tail tail;
  Accuracy accuracy;
};

/// No device has to take it.
struct AttentionTask {
  AttentionViews views;
  AttentionSetting setting;
};

using Task = std::variant<ProgramTask, PrimitiveTask, GatherTask, RowTask, PoolTask, ProductTask, ConvolutionTask,
                          AttentionTask>;

}  // namespace ortolan
