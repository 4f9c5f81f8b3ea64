#include "ops/indexing.h"

#include "ops/cast.h"

namespace ortolan {

const View& dense_indices(Binder& binder) {
  return binder.conform(cast(binder, binder.input(1), DataType::Int64), Layout::dense(binder.node().rank(1)));
}

void add_gather_task(Binder& binder, const View& out, const View& data, size_t axis, const View& indices) {
  Strides data_strides = data.strides;
  data_strides.erase(axis);
  Strides index_strides(out.rank(), 0);
  for (size_t own = 0; own < indices.rank(); ++own) {
    data_strides.insert(axis, 0);
    index_strides[axis + own] = indices.strides[own];
  }
  binder.add_task(GatherTask{&out, &binder.view(data, out.shape, data_strides),
                             &binder.view(indices, out.shape, index_strides), data.shape[axis], data.strides[axis]});
}

void check_element_indices(const Inputs& node, size_t axis) {
  const Dims& indices = node.shape(1);
  require(indices.size() == node.rank(0), "the indices must have the rank of the data");
  for (size_t other = 0; other < indices.size(); ++other) {
    require(other == axis || may_reach(node.shape(0)[other] - indices[other], 0),
            "the indices are larger than the data along axis {}", other);
  }
}

std::optional<Dims> shape_of_slices(const Inputs& node, size_t batch_rank) {
  const Dims& data = node.shape(0);
  Dims shape = node.shape(1);
  require(batch_rank < shape.size() && batch_rank <= data.size(), "the indices need an axis beyond the {} of the batch",
          batch_rank);
  if (!shape.back().is_number()) return std::nullopt;
  const size_t indexed_end = batch_rank + shape.back().number();
  require(indexed_end <= data.size(), "each tuple of the indices names {} axes, which the data does not have",
          shape.back());
  for (size_t axis = 0; axis < batch_rank; ++axis)
    require(may_equal(shape[axis], data[axis]), "batch axis {} differs", axis);
  shape.pop_back();
  for (const Dim& size : std::span(data).subspan(indexed_end)) shape.push_back(size);
  return shape;
}

}  // namespace ortolan
