// Changing bytes at random mostly breaks a length, and so tests only the reader. This works on the tree of fields.
#include <cstring>
#include <random>

#include "fuzzing.h"
#include "ops/operators.h"

namespace ortolan::fuzzing {
namespace {

enum Encoding { kVarint = 0, kFixed64 = 1, kSized = 2, kFixed32 = 5 };
enum { kModelGraph = 7, kGraphNode = 1, kNodeInput = 1, kNodeOutput = 2, kNodeType = 4, kNodeDomain = 7 };

struct Branch {
  uint64_t number = 0;
  int encoding = kSized;
  uint64_t integer = 0;
  std::string bytes;
  std::vector<Branch> fields;  // If the bytes can be read as a message, these stand for them.
};

std::optional<uint64_t> read_varint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

void write_varint(uint64_t value, std::string& out) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

/// Empty unless the bytes are a message.
std::vector<Branch> read_fields(std::string_view bytes, int depth) {
  constexpr uint64_t kHighestNumber = 26;
  constexpr int kDeepest = 20;
  std::vector<Branch> fields;
  while (!bytes.empty() && depth < kDeepest) {
    const uint64_t key = read_varint(bytes).value_or(0);
    Branch& field = fields.emplace_back(Branch{key >> 3, static_cast<int>(key & 7)});
    std::optional<uint64_t> value;
    if (field.encoding == kVarint || field.encoding == kSized) value = read_varint(bytes);
    if (field.encoding == kFixed32 || field.encoding == kFixed64) value = field.encoding == kFixed32 ? 4 : 8;
    if (field.number == 0 || field.number > kHighestNumber || !value) return {};
    field.integer = *value;
    if (field.encoding == kVarint) continue;
    if (*value > bytes.size()) return {};
    field.bytes = bytes.substr(0, *value);
    bytes.remove_prefix(*value);
    if (field.encoding == kSized) field.fields = read_fields(field.bytes, depth + 1);
    if (!field.fields.empty()) field.bytes.clear();
  }
  return fields;
}

std::string written(const Branch& message) {
  std::string out = message.bytes;
  for (const Branch& field : message.fields) {
    write_varint(field.number << 3 | field.encoding, out);
    const std::string inner = written(field);
    if (field.encoding == kVarint) write_varint(field.integer, out);
    if (field.encoding == kSized) write_varint(inner.size(), out);
    out += inner;
  }
  return out;
}

Branch* field_of(Branch& message, uint64_t number) {
  const auto found = std::ranges::find(message.fields, number, &Branch::number);
  return found == message.fields.end() || found->encoding != kSized ? nullptr : &*found;
}

class Mutator {
 public:
  explicit Mutator(uint32_t seed) : random_(seed) {}

  void change(Branch& model) {
    Branch* graph = field_of(model, kModelGraph);
    if (graph != nullptr && below(8) == 0) return change_a_node(*graph);

    std::vector<Place> places;
    list_places(model, places);
    if (places.empty()) return;
    const auto [parent, index] = places[below(places.size())];
    std::vector<Branch>& fields = parent->fields;
    const auto [other_parent, other_index] = places[below(places.size())];
    const Branch other = other_parent->fields[other_index];
    const size_t choice = below(12);
    if (choice == 0) {
      fields.erase(fields.begin() + index);
    } else if (choice == 1 || !fields[index].fields.empty()) {
      const Branch copy = other.number == fields[index].number ? other : fields[index];
      fields.insert(fields.begin() + index, copy);
    } else if (fields[index].encoding == kVarint) {
      fields[index].integer = odd_integer(fields[index].integer);
    } else if (choice < 6 && fields[index].encoding == kSized && other.fields.empty()) {
      fields[index].bytes = other.bytes;
    } else {
      change_an_element(fields[index].bytes);
    }
  }

  size_t below(size_t limit) { return random_() % limit; }

 private:
  struct Place {
    Branch* parent;
    int64_t index;
  };

  /// Numbers are listed more often, since changing one most often leaves a model that loads.
  static void list_places(Branch& message, std::vector<Place>& places) {
    for (int64_t index = 0; index < std::ssize(message.fields); ++index) {
      places.insert(places.end(), message.fields[index].encoding == kVarint ? 4 : 1, {&message, index});
      list_places(message.fields[index], places);
    }
  }

  uint64_t odd_integer(uint64_t old) {
    constexpr std::array<int64_t, 10> kLarge{
        1000,      65536,     INT32_MAX, INT32_MIN, int64_t{1} << 32, int64_t{1} << 40, int64_t{1} << 62,
        INT64_MAX, INT64_MIN, -1000};
    const size_t choice = below(8);
    if (choice < 2) return kLarge[below(kLarge.size())];
    return choice < 4 ? old + below(3) - 1 : choice < 7 ? below(8) - 2 : below(70);
  }

  void change_an_element(std::string& bytes) {
    constexpr std::array kReals{0.0f, -1.0f, 1e-30f, 1e9f, 3e38f, __builtin_inff(), __builtin_nanf("")};
    const auto overwrite = [&](auto value) {
      std::memcpy(bytes.data() + below(bytes.size() / sizeof value) * sizeof value, &value, sizeof value);
    };
    if (bytes.empty()) return;
    if (bytes.size() % 8 == 0 && below(4) > 0) return overwrite(odd_integer(1));
    if (bytes.size() % 4 == 0)
      return below(2) == 0 ? overwrite(kReals[below(kReals.size())]) : overwrite(static_cast<int32_t>(odd_integer(1)));
    overwrite(static_cast<uint8_t>(below(128)));
  }

  /// Gives a node another operator, or puts a new node after it.
  void change_a_node(Branch& graph) {
    std::vector<Branch*> nodes;
    for (Branch& field : graph.fields) {
      if (field.number == kGraphNode && field_of(field, kNodeOutput) != nullptr) nodes.push_back(&field);
    }
    if (nodes.empty()) return;
    Branch& node = *nodes[below(nodes.size())];
    if (below(2) == 0) return give_any_operator(node);

    Branch follower = *nodes[below(nodes.size())];
    const auto link = [name = "link " + std::to_string(random_())](uint64_t number) {
      return Branch{number, kSized, 0, name};
    };
    std::erase_if(follower.fields, [](const Branch& field) { return field.number == kNodeOutput; });
    follower.fields.push_back(std::exchange(*field_of(node, kNodeOutput), link(kNodeOutput)));
    if (Branch* input = field_of(follower, kNodeInput)) *input = link(kNodeInput);
    if (below(2) == 0) give_any_operator(follower);
    graph.fields.push_back(std::move(follower));
  }

  void give_any_operator(Branch& node) {
    const auto& entries = standard_operators().entries();
    const std::string name = std::next(entries.begin(), static_cast<int64_t>(below(entries.size())))->first;
    const size_t dot = name.rfind('.');
    std::erase_if(node.fields,
                  [](const Branch& field) { return field.number == kNodeType || field.number == kNodeDomain; });
    node.fields.push_back({kNodeType, kSized, 0, name.substr(dot + 1)});
    if (dot != std::string::npos) node.fields.push_back({kNodeDomain, kSized, 0, name.substr(0, dot)});
  }

  std::mt19937 random_;
};

}  // namespace

std::string mutated(std::string_view model, uint32_t seed) {
  Branch tree{.fields = read_fields(model, 0)};
  Mutator mutator(seed);
  for (size_t changes = 1 + mutator.below(2); changes > 0; --changes) mutator.change(tree);
  return written(tree);
}

}  // namespace ortolan::fuzzing
