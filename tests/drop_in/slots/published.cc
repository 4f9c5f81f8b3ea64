#include "published.h"

#include <onnxruntime_c_api.h>

#include <cstddef>
#include <type_traits>

namespace {

template <class Result, class... Parameters>
PublishedSlot describe(const char* name, size_t offset, Result (*)(Parameters...)) {
  return {name, offset / sizeof(void*), &typeid(Result(Parameters...)), std::is_same_v<Result, OrtStatus*>};
}

// A template, so that a slot which is newer than the header is passed over.
template <class Api>
std::vector<PublishedSlot> slots_of() {  // NOLINT(readability-function-size)
  std::vector<PublishedSlot> slots;
#define SLOT(name) \
  if constexpr (requires { &Api::name; }) slots.push_back(describe(#name, offsetof(Api, name), decltype(Api::name)()));
#include "slots.inc"
#undef SLOT
  return slots;
}

}  // namespace

std::vector<PublishedSlot> published_slots() {
  return slots_of<OrtApi>();
}

size_t published_slot_count() {
  return sizeof(OrtApi) / sizeof(void*);
}
