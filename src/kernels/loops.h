// Walking several strided arrays of one shape together.
#pragma once

#include <span>

#include "base/threads.h"
#include "base/view.h"

namespace ortolan {

/// One array's part in a Patch.
struct Lane {
  std::byte* data;
  int64_t row_stride;
  int64_t column_stride;

  template <class T>
  T* row(int64_t index) const {
    return reinterpret_cast<T*>(data) + index * row_stride;
  }
};

/// A two-dimensional piece of the work. Having rows as well as columns keeps short inner axes efficient.
struct Patch {
  int64_t rows;
  int64_t columns;
  SmallVector<Lane> arrays;

  bool is_dense(const Lane& lane) const { return lane.column_stride == 1 && (rows == 1 || lane.row_stride == columns); }
};

/// Loops in the memory order of the first array, to whose shape the others are broadcast, with axes merged where all
/// arrays allow. It is planned once; the views' data may change between runs.
class Loops {
 public:
  explicit Loops(Views arrays);

  DataType type(size_t array) const { return arrays_[array]->type; }

  void for_each_patch(Threads threads, double cycles_per_element, FunctionRef<void(const Patch&)> body) const;

 private:
  void choose_patch();

  Views arrays_;
  Shape shape_;  // At least two axes, of which the last two are the rows and the columns.
  SmallVector<Strides, 4> strides_;
  int64_t patch_rows_ = 1;
  int64_t patch_columns_ = 1;
};

}  // namespace ortolan
