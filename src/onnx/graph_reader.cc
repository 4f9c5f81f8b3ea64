#include "onnx/graph_reader.h"

#include <unordered_map>

#include "base/view.h"
#include "onnx/node_reader.h"
#include "onnx/port_reader.h"

namespace ortolan::onnx {
namespace {

// Constants up to this size are read at once, so that shape rules and patterns can see them.
constexpr int64_t kSmallConstantElements = 1024;

std::string full_type(const StoredNode& node) {
  return node.domain.empty() ? node.type : text("{}.{}", node.domain, node.type);
}

std::string describe(const StoredNode& node) {
  if (!node.name.empty()) return text("{} node '{}'", full_type(node), node.name);
  return text("the {} node that makes '{}'", full_type(node), join(node.outputs, "', '"));
}

void check_arity(const std::vector<Value*>& values, Arity arity, std::string_view what) {
  if (values.size() > arity.most) {
    fail(ErrorKind::InvalidModel, "it has {} {}s, but takes at most {}", values.size(), what, arity.most);
  }
  const size_t required = arity.most == Arity::kAny ? std::max(arity.least, values.size()) : arity.least;
  for (size_t index = 0; index < required; ++index) {
    if (index >= values.size() || values[index] == nullptr)
      fail(ErrorKind::InvalidModel, "{} {} is missing", what, index);
  }
}

class GraphReader {
 public:
  GraphReader(const Source& source, const Registry& registry, StoredModel& model)
      : source_(source), registry_(registry), model_(model), graph_(model.graph) {}

  void read(Bytes message) {
    enum {
      kNode = 1,
      kName = 2,
      kInitializer = 5,
      kDescription = 10,
      kInput = 11,
      kOutput = 12,
      kSparseInitializer = 15
    };
    std::vector<StoredNode> nodes;
    for (const Field& field : Fields(message)) {
      if (field.number() == kNode) nodes.push_back(read_node(field.bytes()));
      if (field.number() == kName) model_.metadata.graph_name = field.string();
      if (field.number() == kDescription) model_.metadata.graph_description = field.string();
    }
    reject_unknown_operators(nodes);

    for (const Field& field : Fields(message)) {
      if (field.number() == kSparseInitializer) fail(ErrorKind::Unsupported, "sparse initializers are not supported");
      if (field.number() != kInitializer) continue;
      const StoredTensor tensor = read_tensor(field.bytes(), source_);
      add_constant(tensor.name, tensor);
    }
    for (const Field& field : Fields(message)) {
      if (field.number() == kInput) add_input(read_port(field.bytes()));
    }
    add_in_dependency_order(nodes);
    for (const Field& field : Fields(message)) {
      if (field.number() == kOutput) add_output(read_port(field.bytes()));
    }
  }

 private:
  void reject_unknown_operators(const std::vector<StoredNode>& nodes) {
    std::map<std::string, const StoredNode*> unknown;
    for (const StoredNode& node : nodes) {
      const std::string type = full_type(node);
      ++model_.metadata.operator_counts[type];
      if (type != "Constant" && registry_.find(type) == nullptr) unknown.emplace(type, &node);
    }
    if (unknown.empty()) return;
    const auto line = [&](const auto& entry) {
      return text("\n  {} ({} in all, such as {})", entry.first, model_.metadata.operator_counts[entry.first],
                  describe(*entry.second));
    };
    fail(ErrorKind::Unsupported, "these operators are not supported:{}", join(unknown, "", line));
  }

  Value& define(const std::string& name) {
    Value& value = graph_.add_value(name);
    if (!name.empty() && !values_.emplace(name, &value).second) {
      fail(ErrorKind::InvalidModel, "the name '{}' is given to two values", name);
    }
    return value;
  }

  void add_constant(const std::string& name, const StoredTensor& tensor) {
    Value& value = define(name);
    value.info.type = tensor.type;
    value.info.shape = to_dims(tensor.shape);
    if (element_count(tensor.shape) <= kSmallConstantElements) {
      value.info.data = tensor.read();
    } else {
      value.read_data = tensor.read;
    }
    model_.metadata.weight_bytes += static_cast<int64_t>(checked_byte_count(tensor.type, tensor.shape));
  }

  void add_input(Port port) {
    const auto earlier = values_.find(port.name);
    if (earlier != values_.end() && earlier->second->is_constant()) return;
    if (port.type == DataType::Undefined) fail(ErrorKind::InvalidModel, "input '{}' has no element type", port.name);
    Value& value = define(port.name);
    value.info.type = port.type;
    if (port.dimensions) {
      Dims& shape = value.info.shape.emplace();
      for (const Dimension& dimension : *port.dimensions)
        shape.push_back(dimension.size ? *dimension.size : Dim::unknown());
    }
    graph_.add_input(value);
    model_.inputs.push_back(std::move(port));
  }

  void add_output(Port port) {
    const auto found = values_.find(port.name);
    if (found == values_.end()) fail(ErrorKind::InvalidModel, "nothing makes the output '{}'", port.name);
    graph_.add_output(*found->second);
    model_.outputs.push_back(std::move(port));
  }

  /// The standard wants nodes sorted, but edited models often are not. A node waits for the input that it lacks.
  void add_in_dependency_order(const std::vector<StoredNode>& nodes) {
    struct Waiting {
      const StoredNode* node;
      size_t next_input;
    };
    std::multimap<std::string_view, Waiting> waiting;
    for (const StoredNode& listed : nodes) {
      for (std::vector<Waiting> ready{{&listed, 0}}; !ready.empty();) {
        auto [node, input] = ready.back();
        ready.pop_back();
        while (input < node->inputs.size() && (node->inputs[input].empty() || values_.contains(node->inputs[input])))
          ++input;
        if (input < node->inputs.size()) {
          waiting.emplace(node->inputs[input], Waiting{node, input});
          continue;
        }
        add_node(*node);
        for (const std::string& output : node->outputs) {
          while (auto entry = waiting.extract(output)) ready.push_back(entry.mapped());
        }
      }
    }
    if (waiting.empty()) return;
    const auto& [name, first] =
        *std::ranges::min_element(waiting, {}, [](const auto& entry) { return entry.second.node; });
    fail(ErrorKind::InvalidModel, "{} reads '{}', which nothing makes before it", describe(*first.node), name);
  }

  void add_node(const StoredNode& stored) {
    with_context([&] { return describe(stored); },
                 [&] {
                   if (full_type(stored) != "Constant") return graph_.add_node(make_node(stored));
                   const StoredTensor tensor = read_constant(stored, source_);
                   add_constant(stored.outputs[0], tensor);
                 });
  }

  Node make_node(const StoredNode& stored) {
    const auto opset = model_.metadata.opsets.find(stored.domain);
    if (opset == model_.metadata.opsets.end()) {
      fail(ErrorKind::InvalidModel, "the model imports no opset for the domain '{}'",
           stored.domain.empty() ? "ai.onnx" : stored.domain);
    }
    const Attributes attributes = read_attributes(stored, opset->second, source_);

    Node node{stored.name, full_type(stored), nullptr, {}, {}};
    const OperatorEntry& entry = *registry_.find(node.type);
    for (const std::string& name : stored.inputs) node.inputs.push_back(name.empty() ? nullptr : values_.at(name));
    for (const std::string& name : stored.outputs) node.outputs.push_back(&define(name));
    for (const auto& [index, name] : entry.former_attributes) {
      const Attribute* attribute = attributes.find_any(name);
      if (attribute == nullptr) continue;
      node.inputs.resize(std::max(node.inputs.size(), index + 1));
      node.inputs[index] = &graph_.add_constant(name, tensor_of(*attribute));
    }
    check_arity(node.inputs, entry.inputs, "input");
    check_arity(node.outputs, entry.outputs, "output");
    node.op = entry.create(attributes);
    return node;
  }

  const Source& source_;
  const Registry& registry_;
  StoredModel& model_;
  Graph& graph_;
  std::unordered_map<std::string, Value*> values_;
};

}  // namespace

void read_graph(Bytes message, const Source& source, const Registry& registry, StoredModel& model) {
  GraphReader(source, registry, model).read(message);
}

}  // namespace ortolan::onnx
