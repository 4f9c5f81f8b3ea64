#include "ops/contrib/cache.h"

#include <cstring>
#include <limits>

#include "graph/binder.h"

namespace ortolan {
namespace {

class PlacesInCache final : public Operator {
 public:
  explicit PlacesInCache(const Attributes& attributes)
      : is_causal_(attributes.flag("causal", true)), window_(attributes.wide_integer("local_window_size", -1)) {}

  void infer_types(Inference& node) const override {
    node.require_type(kLastPositions, IndexTypes::contains);
    node.set_type(DataType::Int64, kStarts);
    node.set_type(DataType::Int64, kPositions);
    node.set_type(DataType::Float32, kBias);
  }

  void infer_shapes(Inference& node) const override {
    const Dim batch = product(node.shape(kLastPositions));
    node.set_shape({batch}, kStarts);
    node.set_shape({batch, node.dim(kLength)}, kPositions);
    node.set_shape({batch, 1, node.dim(kLength), node.dim(kTotal)}, kBias);
  }

  void bind(Binder& binder) const override {
    binder.add_step([this, &given = binder.dense_input(kLastPositions), &starts = binder.dense_output(kStarts),
                     &positions = binder.dense_output(kPositions), &bias = binder.dense_output(kBias)](Threads) {
      const int64_t length = bias.shape[2];
      const int64_t total = bias.shape[3];
      const bool is_first_prompt = length == total;
      for (int64_t sequence = 0; sequence < bias.shape[0]; ++sequence) {
        const int64_t last =
            given.type == DataType::Int32 ? given.as<int32_t>()[sequence] : given.as<int64_t>()[sequence];
        require(last >= (is_first_prompt ? 0 : length) - 1 && last < total,
                "seqlens_k + 1 must lie between the new length and total_sequence_length");
        const int64_t start = starts.as<int64_t>()[sequence] = is_first_prompt ? 0 : last + 1 - length;
        for (int64_t token = 0; token < length; ++token) {
          const int64_t row = sequence * length + token;
          positions.as<int64_t>()[row] = start + token;
          fill_bias(start + token, last, {bias.as<float>() + row * total, static_cast<size_t>(total)});
        }
      }
    });
  }

 private:
  enum : size_t { kLastPositions, kLength, kTotal };
  enum : size_t { kStarts, kPositions, kBias };

  void fill_bias(int64_t position, int64_t last, std::span<float> row) const {
    const int64_t end = (is_causal_ ? std::min(position, last) : last) + 1;
    const int64_t first = window_ > 0 ? std::clamp<int64_t>(position + 1 - window_, 0, end) : 0;
    std::ranges::fill(row, std::numeric_limits<float>::lowest());
    std::ranges::fill(row.subspan(first, end - first), 0.0f);
  }

  bool is_causal_;
  int64_t window_;
};

struct Extension {
  bool is_in_place() const { return out.data == past.data; }

  void write(int64_t head, int64_t start) const {
    const int64_t end = start + now.shape[2];
    require(start >= 0 && start <= past.shape[2] && end <= total, "seqlens_k counts more entries than the past has");
    const auto entry = [&](const View& view, int64_t index) {
      const int64_t offset = offset_of(head, view.shape, view.strides, 2) + index * view.strides[2];
      return view.data + offset * static_cast<int64_t>(size_of(view.type));
    };
    const size_t entry_bytes = out.shape[3] * size_of(out.type);
    if (!is_in_place() && start > 0) std::memcpy(entry(out, 0), entry(past, 0), start * entry_bytes);
    for (int64_t index = start; index < end; ++index)
      std::memcpy(entry(out, index), entry(now, index - start), entry_bytes);
    std::memset(entry(out, end), 0, ((is_in_place() ? total : out.shape[2]) - end) * entry_bytes);
  }

  const View& past;
  const View& now;
  const View& out;
  int64_t total;
};

class ExtendedCache final : public Operator {
 public:
  void infer_types(Inference& node) const override {
    node.require_same_type(kPast, kStarts);
    node.set_type(node.type(kPast));
  }

  void infer_shapes(Inference& node) const override {
    const Dims& past = node.shape(kPast);
    Dims shape = node.shape(kNow);
    const auto agree = [&](size_t axis) { return may_equal(past[axis], shape[axis]); };
    require(past.size() == 4 && agree(0) && agree(1) && agree(3), "the cache has the shape {}, but its new part {}",
            past, shape);
    require(may_equal(node.shape(kStarts)[0], shape[0]), "seqlens_k must have one entry for each sequence");
    shape[2] = max(past[2], node.dim(kTotal));
    node.set_shape(std::move(shape));
  }

  bool can_update_in_place() const override { return true; }

  void bind(Binder& binder) const override {
    const Extension extension{binder.dense_input(kPast), binder.input(kNow, Layout::contiguous_rows(4)),
                              binder.dense_output(), binder.node().dim(kTotal).number()};
    binder.add_step([extension, &starts = binder.dense_input(kStarts)](Threads threads) {
      const Shape& shape = extension.out.shape;
      const int64_t entries = extension.is_in_place() ? extension.now.shape[2] : shape[2];
      threads.for_ranges(shape[0] * shape[1], static_cast<double>(entries * shape[3]),
                         [&](int64_t first, int64_t last) {
                           for (int64_t head = first; head < last; ++head)
                             extension.write(head, starts.as<int64_t>()[head / shape[1]]);
                         });
    });
  }

 private:
  enum : size_t { kPast, kNow, kStarts, kTotal };
};

}  // namespace

CachePlaces cache_places(const Expr& last_positions, const Expr& length, const Expr& total) {
  Builder& node = length.builder();
  if (!last_positions) fail(ErrorKind::InvalidModel, "seqlens_k is missing");
  const std::vector<Expr> places =
      node.add(std::make_shared<PlacesInCache>(node.attributes()), {last_positions, length, total}, 3);
  return {places[0], places[1], places[2]};
}

Expr extended_cache(const Expr& past, const Expr& now, const Expr& starts, const Expr& total) {
  return now.builder().add(std::make_shared<ExtendedCache>(),
                           {past ? past : slice(now, 2, 0, 0), now, starts, total})[0];
}

}  // namespace ortolan
