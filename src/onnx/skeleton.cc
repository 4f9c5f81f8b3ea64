#include "onnx/skeleton.h"

#include <ortolan/error.h>

#include <algorithm>
#include <array>

#include "onnx/stored_graph.h"

namespace ortolan::onnx {
namespace {

enum class Part { Model, Function, Graph, Node, Attribute, Tensor, RawData, Other };

struct Nesting {
  Part outer;
  uint64_t field;
  Part inner;
};

// The ways from a ModelProto down to raw data.
constexpr std::array kNestings{
    Nesting{Part::Model, 7, Part::Graph},      Nesting{Part::Model, 25, Part::Function},
    Nesting{Part::Function, 7, Part::Node},    Nesting{Part::Graph, 1, Part::Node},
    Nesting{Part::Graph, 5, Part::Tensor},     Nesting{Part::Node, 5, Part::Attribute},
    Nesting{Part::Attribute, 5, Part::Tensor}, Nesting{Part::Attribute, 6, Part::Graph},
    Nesting{Part::Tensor, 9, Part::RawData},
};

Part part_at(Part outer, uint64_t field) {
  for (const Nesting& nesting : kNestings) {
    if (nesting.outer == outer && nesting.field == field) return nesting.inner;
  }
  return Part::Other;
}

class SkeletonReader {
 public:
  SkeletonReader(const File& file, std::byte* memory) : file_(file), memory_(memory) {}

  void read(Part part, Bytes bytes, int depth) {
    constexpr int kDeepest = 3 * kDeepestNesting + 4;
    if (part == Part::Other || bytes.size() < kLeastSkippedBytes || depth > kDeepest) return fill(bytes);
    if (part == Part::RawData) return;
    try {
      read_fields(part, bytes, depth);
    } catch (const Error& error) {
      // The model's reader meets the same damage, and can say where it is.
      if (error.kind() != ErrorKind::NotAModel) throw;
    }
  }

 private:
  void read_fields(Part part, Bytes rest, int depth) {
    constexpr size_t kLongestHeader = 20;
    constexpr int kMostFieldsBesideAList = 64;
    for (int count = 0; !rest.empty(); ++count) {
      const bool is_list = count > kMostFieldsBesideAList && (part == Part::Attribute || part == Part::Tensor);
      if (is_list) return fill(rest);
      fill(rest.first(std::min(rest.size(), kLongestHeader)));
      const Fields fields(rest);
      if ((*fields).is_sized()) read(part_at(part, (*fields).number()), (*fields).bytes(), depth + 1);
      rest = fields.rest();
    }
  }

  /// Pieces come in the order of the file. Reading a page ahead serves many small ones at once.
  void fill(Bytes piece) {
    constexpr size_t kAhead = 4096;
    const auto start = static_cast<size_t>(piece.data() - memory_);
    if (start + piece.size() <= filled_) return;
    const size_t first = std::max(start, filled_);
    filled_ = std::min(start + piece.size() + kAhead, file_.size());
    file_.read(first, {memory_ + first, memory_ + filled_});
  }

  const File& file_;
  std::byte* memory_;
  size_t filled_ = 0;
};

}  // namespace

Memory read_skeleton(const File& file) {
  Memory memory = reserve_pages(file.size());
  SkeletonReader(file, memory.get()).read(Part::Model, {memory.get(), file.size()}, 0);
  return memory;
}

}  // namespace ortolan::onnx
