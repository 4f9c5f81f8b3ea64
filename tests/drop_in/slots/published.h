// ONNX Runtime's header and ours name the same types, so they cannot meet in one file.
#pragma once

#include <string>
#include <typeinfo>
#include <vector>

struct PublishedSlot {
  std::string name;
  size_t position;
  const std::type_info* signature;
  bool returns_status;
};

/// Those of our slots that the published header has.
std::vector<PublishedSlot> published_slots();

size_t published_slot_count();
