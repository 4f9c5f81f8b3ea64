#include "onnx/graph_reader.h"

#include <unordered_map>

#include "base/view.h"
#include "onnx/port_reader.h"
#include "onnx/stored_graph.h"

namespace ortolan::onnx {
namespace {

// Constants up to this size are read at once, so that shape rules and patterns can see them.
constexpr int64_t kSmallConstantElements = 1024;

/// What all the scopes of a model share.
struct Reading {
  const Request& request;
  const Functions& functions;
  Metadata& metadata;
  Expansion expansion;
  std::map<std::string, std::string> unknown_operators;  // With a node that uses each.
  std::set<const StoredFunction*> open_functions;
  std::set<std::string> replaced_weights;
  int64_t random_nodes = 0;
};

/// What a graph lists as its inputs and outputs.
struct Interface {
  std::vector<Port> inputs;
  std::vector<Port> initializers;  // Listed among the inputs too.
  std::vector<Port> outputs;
};

WrittenNode outline_of(const StoredNode& stored, const std::set<std::string>& captures) {
  WrittenNode node{stored.name, stored.type, stored.inputs, stored.outputs};
  node.inputs.insert(node.inputs.end(), captures.begin(), captures.end());
  std::erase(node.inputs, "");
  std::erase(node.outputs, "");
  return node;
}

/// A graph, or the body of a function, within which a name means one value.
class Scope {
 public:
  Scope(Reading& reading, Graph& graph, const Opsets& opsets, const StoredAttributes& arguments, int depth)
      : reading_(reading), graph_(graph), opsets_(opsets), arguments_(arguments), depth_(depth) {
    check_nesting(depth);
  }

  Interface read(const StoredGraph& stored, const std::set<std::string>& captures) {
    add_initializers(stored);
    if (!options().operators.empty()) declarations_ = stored.index_declarations();
    Interface ports;
    for (const Bytes message : stored.inputs) {
      Port port = read_outer_port(message);
      if (const auto earlier = values_.find(port.name); earlier != values_.end() && earlier->second->is_constant()) {
        ports.initializers.push_back(std::move(port));
        continue;
      }
      graph_.add_input(define(port.name));
      graph_.inputs().back()->info = TensorInfo::of(port);
      ports.inputs.push_back(std::move(port));
    }
    add_captures(stored, captures);
    add_in_dependency_order(stored.nodes);
    for (const Bytes message : stored.outputs)
      graph_.add_output(output_named(ports.outputs.emplace_back(read_outer_port(message)).name));
    return ports;
  }

  Port add_output(const std::string& name) {
    graph_.add_output(output_named(name));
    return {name};
  }

  std::unordered_set<std::string> value_names() const {
    std::unordered_set<std::string> names(values_.size());
    for (const auto& [name, value] : values_) names.insert(name);
    return names;
  }

 private:
  Source& source() const { return reading_.request.source; }
  const Options& options() const { return reading_.request.options; }

  Port read_outer_port(Bytes message) const {
    Port port = read_port(message);
    if (depth_ == 0) fix_free_sizes(port, options());
    return port;
  }

  void add_initializers(const StoredGraph& stored) {
    const auto add = [&](const StoredTensor& tensor) {
      if (depth_ > 0 || !reading_.request.extra.fed.contains(tensor.name)) add_constant(tensor);
    };
    for (const Bytes message : stored.initializers) {
      const StoredTensor tensor = read_tensor(message, source(), options().weights);
      if (options().weights.contains(tensor.name)) reading_.replaced_weights.insert(tensor.name);
      add(tensor);
    }
    for (const Bytes message : stored.sparse_initializers) add(read_sparse_tensor(message, source()));
  }

  void give_name(const std::string& name, Value* value) {
    if (!name.empty() && !values_.emplace(name, value).second)
      fail(ErrorKind::InvalidModel, "the name '{}' is given to two values", name);
  }

  Value& define(const std::string& name) {
    Value& value = graph_.add_value(name);
    give_name(name, &value);
    return value;
  }

  Value& output_named(const std::string& name) const {
    const auto found = values_.find(name);
    if (found == values_.end() || found->second == nullptr)
      fail(ErrorKind::InvalidModel, "nothing makes the output '{}'", name);
    return *found->second;
  }

  /// A node's subgraphs all take the same captures, so one may be a name that this one uses for a value of its own.
  void add_captures(const StoredGraph& stored, const std::set<std::string>& captures) {
    if (captures.empty()) return;
    std::set<std::string_view> own;
    for (const StoredNode& node : stored.nodes) own.insert(node.outputs.begin(), node.outputs.end());
    for (const std::string& name : captures) {
      graph_.add_input(own.contains(name) || values_.contains(name) ? graph_.add_value(name) : define(name));
    }
  }

  void add_constant(const StoredTensor& tensor) {
    Value& value = define(tensor.name);
    value.info.type = tensor.type;
    value.info.shape = to_dims(tensor.shape);
    if (element_count(tensor.shape) <= kSmallConstantElements) {
      value.info.data = tensor.read();
    } else {
      value.read_data = tensor.read;
    }
    if (!tensor.data_file.empty()) reading_.metadata.data_files.insert(tensor.data_file);
    if (!holds_objects(tensor.type))
      reading_.metadata.weight_bytes += element_count(tensor.shape) * bits_of(tensor.type) / 8;
  }

  /// The standard wants nodes sorted, but edited models often are not. A node waits for the input that it lacks.
  void add_in_dependency_order(const std::vector<StoredNode>& nodes) {
    struct Pending {
      const StoredNode* node;
      std::set<std::string> captures;
      Texts missing;
    };
    std::multimap<std::string, Pending> waiting;
    for (const StoredNode& listed : nodes) {
      std::vector<Pending> ready{{&listed, captures_of(listed, arguments_, depth_, reading_.expansion), listed.inputs}};
      ready[0].missing.insert(ready[0].missing.end(), ready[0].captures.begin(), ready[0].captures.end());
      while (!ready.empty()) {
        Pending pending = std::move(ready.back());
        ready.pop_back();
        Texts& missing = pending.missing;
        while (!missing.empty() && (missing.back().empty() || values_.contains(missing.back()))) missing.pop_back();
        if (!missing.empty()) {
          std::string name = missing.back();
          waiting.emplace(std::move(name), std::move(pending));
          continue;
        }
        with_context([&] { return to_string(*pending.node); }, [&] { add_node(*pending.node, pending.captures); });
        for (const std::string& output : pending.node->outputs) {
          while (auto entry = waiting.extract(output)) ready.push_back(std::move(entry.mapped()));
        }
      }
    }
    if (waiting.empty()) return;
    const auto& [name, first] =
        *std::ranges::min_element(waiting, {}, [](const auto& entry) { return entry.second.node; });
    fail(ErrorKind::InvalidModel, "{} reads '{}', which nothing makes before it", *first.node, name);
  }

  void add_node(const StoredNode& stored, const std::set<std::string>& captures) {
    if (!reading_.open_functions.empty()) reading_.expansion.add(stored);
    ++reading_.metadata.operator_counts[stored.type];
    if (depth_ == 0 && reading_.request.outline != nullptr)
      reading_.request.outline->push_back(outline_of(stored, captures));
    if (const auto function = reading_.functions.find({stored.type, stored.overload});
        function != reading_.functions.end()) {
      return add_call(stored, function->second);
    }
    if (stored.type == "Constant") {
      StoredTensor tensor = read_constant(stored, source());
      tensor.name = stored.outputs[0];
      return add_constant(tensor);
    }

    Node node{stored.name, stored.type};
    for (const std::string& name : stored.inputs) node.inputs.push_back(name.empty() ? nullptr : values_.at(name));
    while (!node.inputs.empty() && node.inputs.back() == nullptr) node.inputs.pop_back();
    for (const std::string& name : stored.outputs) node.outputs.push_back(&define(name));
    const OperatorEntry* entry = reading_.request.registry.find(stored.type);
    if (entry == nullptr) {
      reading_.unknown_operators.emplace(stored.type, to_string(stored));
      return;
    }
    // How many outputs there are matters to an operator that takes any number; others are spared the omitted ones.
    while (entry->outputs.most != Arity::kAny && node.outputs.size() > 1 && node.outputs.back()->name.empty())
      node.outputs.pop_back();

    Attributes attributes = read_attributes(stored, captures);
    for (const auto& [index, name] : entry->former_attributes) {
      const Attribute* attribute = attributes.find_any(name);
      if (attribute == nullptr) continue;
      node.inputs.resize(std::max(node.inputs.size(), index + 1));
      node.inputs[index] = &graph_.add_constant(name, tensor_of(*attribute));
    }
    add_wanted_attributes(*entry, stored, attributes);
    if (!captures.empty() && entry->create) fail(ErrorKind::InvalidModel, "it takes no subgraph");
    for (const std::string& name : captures) node.inputs.push_back(&output_named(name));
    node.capture_count = captures.size();
    reading_.request.registry.instantiate(node, std::move(attributes));
    graph_.add_node(std::move(node));
  }

  void add_wanted_attributes(const OperatorEntry& entry, const StoredNode& node, Attributes& attributes) {
    if (entry.wants_seed && options().seed && attributes.find_any("seed") == nullptr) {
      constexpr int64_t kNodesPerSeed = 1 << 20;  // So that no node repeats another's numbers under a nearby seed.
      attributes.set("seed", *options().seed % INT32_MAX * kNodesPerSeed + reading_.random_nodes++);
    }
    for (size_t index = 0; entry.wants_declared_outputs && index < node.outputs.size(); ++index) {
      const auto found = declarations_.find(node.outputs[index]);
      if (found != declarations_.end()) attributes.set(declared_output_attribute(index), read_port(found->second));
    }
  }

  Attributes read_attributes(const StoredNode& node, const std::set<std::string>& captures) {
    const auto opset = opsets_.find(node.domain);
    if (opset == opsets_.end()) {
      fail(ErrorKind::InvalidModel, "the model imports no opset for the domain '{}'",
           node.domain.empty() ? "ai.onnx" : node.domain);
    }
    Attributes attributes(opset->second);
    for (const auto& [name, message] : node.attributes) {
      if (const std::optional<Bytes> graph = graph_in(message)) {
        const auto subgraph = std::make_shared<Subgraph>();
        Scope scope(reading_, subgraph->graph, opsets_, arguments_, depth_ + 1);
        subgraph->own_input_count = scope.read({*graph, arguments_}, captures).inputs.size();
        attributes.set(name, subgraph);
      } else if (std::optional<Attribute> value = read_attribute(message, source())) {
        attributes.set(name, std::move(*value));
      }
    }
    return attributes;
  }

  void add_call(const StoredNode& call, const StoredFunction& function) {
    if (call.inputs.size() > function.inputs.size() || call.outputs.size() > function.outputs.size()) {
      fail(ErrorKind::InvalidModel, "the function has only {} inputs and {} outputs", function.inputs.size(),
           function.outputs.size());
    }
    if (!reading_.open_functions.insert(&function).second) fail(ErrorKind::InvalidModel, "the function calls itself");
    reading_.expansion.add(function);
    StoredAttributes arguments = call.attributes;
    arguments.insert(function.defaults.begin(), function.defaults.end());
    Opsets opsets = function.opsets;
    opsets.insert(opsets_.begin(), opsets_.end());

    Scope body(reading_, graph_, opsets, arguments, depth_ + 1);
    for (size_t index = 0; index < function.inputs.size(); ++index) {
      const bool is_given = index < call.inputs.size() && !call.inputs[index].empty();
      body.give_name(function.inputs[index], is_given ? values_.at(call.inputs[index]) : nullptr);
    }
    std::vector<StoredNode> nodes;
    for (const Bytes message : function.nodes) {
      StoredNode& node = nodes.emplace_back(read_node(message, arguments));
      reading_.expansion.add_bytes(call.name.size());
      if (!call.name.empty()) node.name = text("{}/{}", call.name, node.name.empty() ? node.type : node.name);
    }
    body.add_in_dependency_order(nodes);
    reading_.open_functions.erase(&function);
    for (size_t index = 0; index < call.outputs.size(); ++index) {
      if (!call.outputs[index].empty()) give_name(call.outputs[index], &body.output_named(function.outputs[index]));
    }
  }

  Reading& reading_;
  Graph& graph_;
  const Opsets& opsets_;
  const StoredAttributes& arguments_;
  int depth_;
  std::map<std::string, Bytes> declarations_;
  std::unordered_map<std::string, Value*> values_;  // Null for an input that the caller of a function omitted.
};

void require_full_type(const Port& port, const std::string& name) {
  if (port.type == DataType::Undefined) fail(ErrorKind::InvalidModel, "input '{}' has no element type", name);
  for (const Port& part : port.parts) require_full_type(part, name);
}

}  // namespace

void read_graph(Bytes message, const Request& request, const Functions& functions, StoredModel& model) {
  const StoredAttributes no_arguments;
  const StoredGraph stored(message, no_arguments);
  model.metadata.graph_name = stored.name;
  model.metadata.graph_description = stored.description;

  Reading reading{request, functions, model.metadata, Expansion(request.source.bytes().size())};
  Scope scope(reading, model.graph, model.metadata.opsets, no_arguments, 0);
  Interface ports = scope.read(stored, {});
  for (const std::string& name : request.extra.fetched) ports.outputs.push_back(scope.add_output(name));
  model.value_names = scope.value_names();
  model.inputs = std::move(ports.inputs);
  model.outputs = std::move(ports.outputs);
  // Before IR version 4, every initializer had to be listed as an input.
  if (model.metadata.ir_version >= 4) model.optional_inputs = std::move(ports.initializers);
  for (const Port& input : model.inputs) require_full_type(input, input.name);
  for (const auto& [name, weight] : request.options.weights) {
    if (!reading.replaced_weights.contains(name))
      model.metadata.warnings.push_back(text("the model has no weight '{}' to replace", name));
  }

  const auto line = [&](const auto& entry) {
    return text("\n  {} ({} in all, such as {})", entry.first, model.metadata.operator_counts[entry.first],
                entry.second);
  };
  if (!reading.unknown_operators.empty() && request.outline == nullptr)
    fail(ErrorKind::Unsupported,
         "these operators are not supported:{}\nExport the model without them, or supply them: "
         "by Options::operators in C++, or as a library of custom operators for ONNX Runtime",
         join(reading.unknown_operators, "", line));
}

}  // namespace ortolan::onnx
