#include "onnx/stored_graph.h"

namespace ortolan::onnx {
namespace {

constexpr uint64_t kPortName = 1;

std::set<std::string> free_names(const StoredGraph& graph, const StoredAttributes& arguments, int depth,
                                 Expansion& expansion) {
  enum { kTensorName = 8, kSparseValues = 1 };
  std::set<std::string> names;
  for (const Bytes output : graph.outputs) names.insert(string_in(output, kPortName));
  for (const StoredNode& node : graph.nodes) {
    names.insert(node.inputs.begin(), node.inputs.end());
    if (!arguments.empty()) expansion.add(node);
    names.merge(captures_of(node, arguments, depth, expansion));
  }

  names.erase("");
  for (const Bytes input : graph.inputs) names.erase(string_in(input, kPortName));
  for (const Bytes initializer : graph.initializers) names.erase(string_in(initializer, kTensorName));
  for (const Bytes initializer : graph.sparse_initializers) {
    if (const std::optional<Field> values = find_field(initializer, kSparseValues))
      names.erase(string_in(values->bytes(), kTensorName));
  }
  for (const StoredNode& node : graph.nodes) {
    for (const std::string& output : node.outputs) names.erase(output);
  }
  return names;
}

}  // namespace

StoredGraph::StoredGraph(Bytes message, const StoredAttributes& arguments) {
  enum {
    kNode = 1,
    kName = 2,
    kInitializer = 5,
    kDescription = 10,
    kInput = 11,
    kOutput = 12,
    kInnerValue = 13,
    kSparseInitializer = 15
  };
  for (const Field& field : Fields(message)) {
    if (field.number() == kNode) nodes.push_back(read_node(field.bytes(), arguments));
    if (field.number() == kName) name = field.string();
    if (field.number() == kInitializer) initializers.push_back(field.bytes());
    if (field.number() == kDescription) description = field.string();
    if (field.number() == kInput) inputs.push_back(field.bytes());
    if (field.number() == kOutput) outputs.push_back(field.bytes());
    if (field.number() == kOutput || field.number() == kInnerValue) declarations.push_back(field.bytes());
    if (field.number() == kSparseInitializer) sparse_initializers.push_back(field.bytes());
  }
}

std::map<std::string, Bytes> StoredGraph::index_declarations() const {
  std::map<std::string, Bytes> index;
  for (const Bytes message : declarations) index.emplace(string_in(message, kPortName), message);
  return index;
}

Expansion::Expansion(size_t file_bytes) : most_bytes_((size_t{256} << 20) + kDeepestNesting * file_bytes) {}

void Expansion::add(const StoredFunction& called) {
  for (const Bytes node : called.nodes) add_bytes(node.size());
  for (const Texts* names : {&called.inputs, &called.outputs}) {
    for (const std::string& name : *names) add_bytes(sizeof(std::string) + name.size());
  }
  for (const auto& [name, value] : called.defaults) add_bytes(sizeof(std::string) + name.size());
  for (const auto& [domain, version] : called.opsets) add_bytes(sizeof(std::string) + domain.size());
}

void Expansion::add(const StoredNode& node) {
  constexpr int64_t kMostNodes = 1'000'000;
  if (++nodes_ > kMostNodes)
    fail(ErrorKind::Unsupported, "the model's functions expand to more than {} nodes", kMostNodes);
  add_bytes((node.inputs.size() + node.outputs.size()) * sizeof(std::string));
  for (const auto& [name, attribute] : node.attributes) add_bytes(attribute.size());
}

void Expansion::add_bytes(size_t bytes) {
  bytes_ += bytes;
  if (bytes_ > most_bytes_)
    fail(ErrorKind::Unsupported, "the model's functions expand to more than {} bytes", most_bytes_);
}

void check_nesting(int depth) {
  if (depth > kDeepestNesting)
    fail(ErrorKind::Unsupported, "subgraphs and functions nest more than {} deep", kDeepestNesting);
}

std::set<std::string> captures_of(const StoredNode& node, const StoredAttributes& arguments, int depth,
                                  Expansion& expansion) {
  std::set<std::string> names;
  for (const auto& [name, attribute] : node.attributes) {
    const std::optional<Bytes> graph = graph_in(attribute);
    if (!graph) continue;
    check_nesting(depth + 1);
    names.merge(free_names({*graph, arguments}, arguments, depth + 1, expansion));
  }
  return names;
}

}  // namespace ortolan::onnx
