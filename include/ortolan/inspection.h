// For tools that look into models.
#pragma once

#include <ortolan/model.h>

namespace ortolan {

/// A node of the outermost graph. A call of a function is one node.
struct WrittenNode {
  std::string name;
  std::string type;                  ///< With its domain, outside the default one.
  std::vector<std::string> inputs;   ///< With what its subgraphs read from outside.
  std::vector<std::string> outputs;  ///< Model::run() can fetch any of them.
};

/// What a model's file says.
struct Outline {
  Metadata metadata;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<WrittenNode> nodes;  ///< Each comes after those that it reads.
};

/// Leaves the weights unread, and works for a model that Ortolan cannot run.
ORTOLAN_API Outline read_outline(const std::filesystem::path& file);

/// Reads what a .pb file of ONNX's test data holds. Its bytes do not say whether that is a tensor, a sequence or an
/// optional, so `port` must. The name is the one in the file, which may be empty.
ORTOLAN_API NamedTensor parse_onnx_value(std::span<const std::byte> bytes, const Port& port = {});

}  // namespace ortolan
