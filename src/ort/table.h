// The table of C functions that programs call ONNX Runtime through.
//
// A slot is written as a C++ lambda that may throw, and its C signature follows from the lambda's: a reference is a
// pointer that must not be null, a std::string is a C string, and a result is stored through one more parameter.
#pragma once

#include <span>
#include <typeinfo>

#include "ort/slot_names.h"
#include "ort/status.h"

namespace ortolan::ort {

/// The newest release of ONNX Runtime whose programs can run.
inline constexpr uint32_t kApiVersion = 32;
inline constexpr const char* kRelease = "1.32.0";

[[noreturn]] void fail_on_null(std::string_view slot);

/// How a lambda's parameter of type T crosses the C interface.
template <class T>
struct Crossing {
  using Type = T;
  static T receive(T value, std::string_view /*slot*/) { return value; }
};

template <class T>
struct Crossing<T&> {
  using Type = T*;
  static T& receive(T* pointer, std::string_view slot) {
    if (pointer == nullptr) fail_on_null(slot);
    return *pointer;
  }
};

template <>
struct Crossing<const std::string&> {
  using Type = const char*;
  static std::string receive(const char* string, std::string_view slot) {
    return &Crossing<const char&>::receive(string, slot);
  }
};

template <class Lambda, class Call = decltype(&Lambda::operator())>
struct CFunctions;

template <class Lambda, class Result, class... Parameters>
struct CFunctions<Lambda, Result (Lambda::*)(Parameters...) const> {
  using ResultType = Result;

  static inline std::string_view slot;

  static Result call(typename Crossing<Parameters>::Type... arguments) {
    return Lambda()(Crossing<Parameters>::receive(arguments, slot)...);
  }

  static OrtStatus* with_status(typename Crossing<Parameters>::Type... arguments) {
    try {
      call(arguments...);
      return nullptr;
    } catch (...) {
      return status_of_current_exception();
    }
  }

  static OrtStatus* with_status_and_result(typename Crossing<Parameters>::Type... arguments, Result* result) {
    try {
      Result& destination = Crossing<Result&>::receive(result, slot);
      destination = call(arguments...);
      return nullptr;
    } catch (...) {
      return status_of_current_exception();
    }
  }

  static Result plain(typename Crossing<Parameters>::Type... arguments) {
    try {
      return call(arguments...);
    } catch (...) {
      return Result();
    }
  }
};

class Table {
 public:
  /// Never destroyed, since programs release their objects during exit.
  static const Table& instance();

  const OrtApi* api() const { return reinterpret_cast<const OrtApi*>(functions_.data()); }

  /// Null for a slot that only returns NOT_IMPLEMENTED, and the type `void` for one that does nothing.
  const std::type_info* signature(size_t slot) const { return signatures_.at(slot); }

  /// A slot that returns a status.
  template <class Lambda>
  void add(std::string_view name, Lambda /*lambda*/) {
    using Functions = CFunctions<Lambda>;
    Functions::slot = name;
    if constexpr (std::is_void_v<typename Functions::ResultType>) {
      set(name, Functions::with_status);
    } else {
      set(name, Functions::with_status_and_result);
    }
  }

  /// A slot that cannot report a failure, and then returns null or 0.
  template <class Lambda>
  void add_plain(std::string_view name, Lambda /*lambda*/) {
    set(name, CFunctions<Lambda>::plain);
  }

  /// The slots that make a default T and release one.
  template <class T>
  void add_lifetime(std::string_view create, std::string_view release) {
    add(create, [] { return new T(); });
    add_release<T>(release);
  }

  template <class T>
  void add_release(std::string_view name) {
    add_plain(name, [](T* object) { delete object; });
  }

  /// Slots that always fail as the lambda does, whatever their parameters are.
  template <class Lambda>
  void add_refusals(std::initializer_list<std::string_view> names, Lambda /*lambda*/) {
    for (const std::string_view name : names) set(name, erased(CFunctions<Lambda>::with_status), nullptr);
  }

 private:
  using Function = void (*)();

  Table();

  template <class Signature>
  static Function erased(Signature* function) {
    return reinterpret_cast<Function>(function);
  }

  template <class Signature>
  void set(std::string_view name, Signature* function) {
    set(name, erased(function), &typeid(Signature));
  }

  void set(std::string_view name, Function function, const std::type_info* signature);

  std::array<Function, kSlotNames.size()> functions_{};
  std::array<const std::type_info*, kSlotNames.size()> signatures_{};
};

const OrtApiBase* api_base();

/// An array that a program passes as a pointer and a count.
template <class T>
std::span<T> array_of(T* items, size_t count) {
  require_argument(items != nullptr || count == 0, "an array of {} items is a null pointer", count);
  return {items, count};
}

/// A pointer out of such an array.
template <class T>
T& present(T* item) {
  require_argument(item != nullptr, "an item of an array is a null pointer");
  return *item;
}

/// For the slots that fill a buffer: `count` is its size and becomes the size needed, which a null buffer asks for.
template <class T>
void fill_buffer(std::span<const T> items, T* buffer, size_t& count) {
  const size_t room = std::exchange(count, items.size());
  if (buffer == nullptr) return;
  require_argument(room >= items.size(), "Result buffer is not large enough: it has {} of {}", room, items.size());
  std::ranges::copy(items, buffer);
}

inline void fill_buffer(const std::string& string, char* buffer, size_t& count) {
  fill_buffer(std::span(string.c_str(), string.size() + 1), buffer, count);
}

void add_allocator_slots(Table& api);
void add_binding_slots(Table& api);
void add_custom_operator_slots(Table& api);
void add_description_slots(Table& api);
void add_environment_slots(Table& api);
void add_kernel_slots(Table& api);
void add_key_value_slots(Table& api);
void add_memory_info_slots(Table& api);
void add_option_slots(Table& api);
void add_provider_slots(Table& api);
void add_cuda_slots(Table& api);
void add_session_slots(Table& api);
void add_status_slots(Table& api);
void add_string_slots(Table& api);
void add_type_info_slots(Table& api);
void add_value_slots(Table& api);

}  // namespace ortolan::ort
