#pragma once

#include <ortolan/options.h>

#include "base/threads.h"
#include "graph/accelerator.h"
#include "graph/graph.h"

namespace ortolan {

/// A graph that is ready to run: rewritten, with its weights packed and owned. It never changes.
class Plan {
 public:
  /// What is known of a value before any shapes are.
  struct Usage {
    bool is_constant = false;
    size_t last_reader = 0;        // An index into nodes(), or its size for a graph output.
    const Node* joiner = nullptr;  // The first Concat that reads it, in whose output it may be written directly.
    size_t joiner_input = 0;
    int shape_readers = 0;  // The uses that do not read its elements.
    bool is_made_on_device = false;
    bool is_read_on_host = false;
  };

  struct Setting {
    bool rewrites;
    Precision precision;
    Threads threads;
    UserAllocator allocator;
    std::shared_ptr<const Accelerator> accelerator;
    bool is_subgraph = false;
    std::shared_ptr<int64_t> subgraph_nodes = std::make_shared<int64_t>();  // Compiled so far, in the whole model.
  };

  Plan(Graph graph, const Setting& setting);

  const Graph& graph() const { return graph_; }
  const std::vector<const Node*>& nodes() const { return nodes_; }
  bool rewrites() const { return setting_.rewrites; }
  Precision precision() const { return setting_.precision; }
  Threads threads() const { return setting_.threads; }
  const UserAllocator& allocator() const { return setting_.allocator; }
  const Usage& usage(const Value& value) const { return usages_[value.id]; }

  /// Null if all runs on the CPU.
  const Accelerator* accelerator() const { return setting_.accelerator.get(); }
  bool runs_on_device(const Node& node) const { return usage(node.output()).is_made_on_device; }

  /// How a device holds the value: as the model's narrow floats, where it has those and rewrites are on.
  DataType type_on_device(const Value& value) const;

  /// The device's copy of a constant input of a node that runs there.
  const Tensor& device_weight(const Node& node, size_t input) const { return device_weights_.at({&node, input}); }

  /// The nodes from `begin` on that one segment may cover.
  std::span<const Node* const> nodes_until_cut(size_t begin) const;

  /// The input, if there is one, whose memory that output may have without any copy: a cache that grows in place.
  std::optional<size_t> input_updated_by(size_t output) const;

  /// From before any rewrite, for explaining errors.
  std::span<const Node> written_nodes() const { return written_nodes_; }

 private:
  void index_nodes();
  void place_on_device();
  void upload_weights();

  Graph graph_;
  Setting setting_;
  std::vector<Node> written_nodes_;
  std::vector<const Node*> nodes_;
  std::vector<Usage> usages_;
  std::vector<size_t> cuts_;
  std::map<std::pair<const Node*, size_t>, Tensor> device_weights_;
};

}  // namespace ortolan
