#include "ort/kernels.h"

#include "ort/allocators.h"
#include "ort/table.h"

namespace ortolan::ort {
namespace {

const OrtOpAttr& attribute_of(const OrtKernelInfo& info, const std::string& name) {
  const auto found = std::ranges::find(info.attributes, name, &OrtOpAttr::name);
  if (found == info.attributes.end()) fail_with(OrtErrorCode::Fail, "No attribute with name:'{}'is defined.", name);
  return *found;
}

template <class T>
std::span<const T> list_in(const OrtOpAttr& attribute, size_t rank = 1) {
  if (attribute.value.type() != data_type_of<T>() || attribute.value.rank() != rank)
    fail_with(OrtErrorCode::Fail, "Attribute name and type don't match for '{}': it is {}", attribute.name,
              attribute.value);
  return attribute.value.values<T>();
}

template <class T>
const T& single_in(const OrtOpAttr& attribute) {
  return list_in<T>(attribute, 0)[0];
}

/// The bytes that ReadOpAttr gives. In a list of strings, each ends in a null.
std::string bytes_of(const OrtOpAttr& attribute, OrtOpAttrType type) {
  const auto raw = [](auto values) {
    return std::string(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  };
  switch (type) {
    case OrtOpAttrType::Int:
    case OrtOpAttrType::Ints:
      return raw(list_in<int64_t>(attribute, type == OrtOpAttrType::Ints ? 1 : 0));
    case OrtOpAttrType::Float:
    case OrtOpAttrType::Floats:
      return raw(list_in<float>(attribute, type == OrtOpAttrType::Floats ? 1 : 0));
    case OrtOpAttrType::String:
      return single_in<std::string>(attribute);
    case OrtOpAttrType::Strings:
      return join(list_in<std::string>(attribute), "", [](const std::string& string) { return string + '\0'; });
    default:
      fail(ErrorKind::InvalidArgument, "Unexpected attribute type {}", static_cast<int>(type));
  }
}

Tensor attribute_from(const void* data, int length, OrtOpAttrType type) {
  require_argument(length >= 0, "an attribute cannot have the length {}", length);
  const auto numbers = [&]<class T>(bool is_list) {
    return Tensor(is_list ? Shape{length} : Shape(), array_of(static_cast<const T*>(data), is_list ? length : 1));
  };
  if (type == OrtOpAttrType::Int || type == OrtOpAttrType::Ints)
    return numbers.operator()<int64_t>(type == OrtOpAttrType::Ints);
  if (type == OrtOpAttrType::Float || type == OrtOpAttrType::Floats)
    return numbers.operator()<float>(type == OrtOpAttrType::Floats);
  if (type == OrtOpAttrType::String) {
    const std::span characters = array_of(static_cast<const char*>(data), length);
    return Tensor({}, {std::string(characters.begin(), characters.end())});
  }
  require_argument(type == OrtOpAttrType::Strings, "Unexpected attribute type {}", static_cast<int>(type));
  std::vector<std::string> strings;
  for (const char* string : array_of(static_cast<const char* const*>(data), length))
    strings.emplace_back(&present(string));
  return {{length}, strings};
}

template <class List>
auto& item_at(List& list, size_t index) {
  require_argument(index < list.size(), "index is out of bounds: it is {}, and the node has {}", index, list.size());
  return list[index];
}

void add_attribute_slots(Table& api) {
  using Info = OrtKernelInfo;
  using Name = const std::string&;
  api.add("KernelInfoGetAttribute_float",
          [](const Info& info, Name name) { return single_in<float>(attribute_of(info, name)); });
  api.add("KernelInfoGetAttribute_int64",
          [](const Info& info, Name name) { return single_in<int64_t>(attribute_of(info, name)); });
  api.add("KernelInfoGetAttribute_string", [](const Info& info, Name name, char* buffer, size_t& size) {
    fill_buffer(single_in<std::string>(attribute_of(info, name)), buffer, size);
  });
  api.add("KernelInfoGetAttribute_tensor", [](const Info& info, Name name, OrtAllocator& allocator) {
    return new OrtValue(OrtValue::from_engine(attribute_of(info, name).value).copy_with(allocator));
  });
  api.add("KernelInfoGetAttributeArray_float", [](const Info& info, Name name, float* buffer, size_t& count) {
    fill_buffer(list_in<float>(attribute_of(info, name)), buffer, count);
  });
  api.add("KernelInfoGetAttributeArray_int64", [](const Info& info, Name name, int64_t* buffer, size_t& count) {
    fill_buffer(list_in<int64_t>(attribute_of(info, name)), buffer, count);
  });
  api.add("KernelInfoGetAttributeArray_string",
          [](const Info& info, Name name, OrtAllocator& allocator, char*** copies) {
            const std::span strings = list_in<std::string>(attribute_of(info, name));
            const auto copy = [&](const std::string& string) { return copy_for_caller(allocator, string); };
            if (copies != nullptr) *copies = array_for_caller(allocator, strings, copy);
            return strings.size();
          });

  api.add("CreateOpAttr", [](Name name, const void* data, int length, OrtOpAttrType type) {
    return new OrtOpAttr{name, attribute_from(data, length, type)};
  });
  api.add_release<OrtOpAttr>("ReleaseOpAttr");
  api.add("ReadOpAttr", [](const OrtOpAttr& attribute, OrtOpAttrType type, void* buffer, size_t room, size_t& size) {
    size = 0;
    const std::string bytes = bytes_of(attribute, type);
    size = bytes.size();
    require_argument(room >= size, "Size of data not large enough to hold the attribute: it has {} of {} bytes", room,
                     size);
    std::ranges::copy(bytes, array_of(static_cast<char*>(buffer), size).begin());
  });
}

void add_info_slots(Table& api) {
  using Info = OrtKernelInfo;
  api.add("CopyKernelInfo", [](const Info& info) { return new Info(info); });
  api.add_release<Info>("ReleaseKernelInfo");
  api.add("KernelInfo_GetNodeName",
          [](const Info& info, char* name, size_t& size) { fill_buffer(info.node_name, name, size); });
  api.add("KernelInfo_GetOperatorDomain",
          [](const Info& info, char* name, size_t& size) { fill_buffer(info.domain, name, size); });
  api.add("KernelInfo_GetOperatorType",
          [](const Info& info, char* name, size_t& size) { fill_buffer(info.type, name, size); });
  api.add("KernelInfo_GetOperatorSinceVersion", [](const Info& info) { return info.first_opset; });
  api.add("KernelInfo_GetConfigEntries", [](const Info& info) { return new OrtKeyValuePairs(info.config); });
  api.add("KernelInfo_GetLogger", [](const Info& info) { return &info.logger; });
  api.add("KernelInfo_GetInputCount", [](const Info& info) { return info.inputs.size(); });
  api.add("KernelInfo_GetOutputCount", [](const Info& info) { return info.outputs.size(); });
  api.add("KernelInfo_GetInputName", [](const Info& info, size_t index, char* name, size_t& size) {
    fill_buffer(item_at(info.inputs, index).name, name, size);
  });
  api.add("KernelInfo_GetOutputName", [](const Info& info, size_t index, char* name, size_t& size) {
    fill_buffer(item_at(info.outputs, index).name, name, size);
  });
  api.add("KernelInfo_GetInputTypeInfo",
          [](const Info& info, size_t index) { return new OrtTypeInfo(item_at(info.inputs, index)); });
  api.add("KernelInfo_GetOutputTypeInfo",
          [](const Info& info, size_t index) { return new OrtTypeInfo(item_at(info.outputs, index)); });
  api.add("KernelInfoGetConstantInput_tensor", [](const Info& info, size_t index, int& is_constant) {
    is_constant = index < info.constants.size() && info.constants[index].stored ? 1 : 0;
    return is_constant != 0 ? &info.constants[index] : nullptr;
  });
  api.add("KernelInfoGetAllocator", [](const Info& /*info*/, OrtMemType /*type*/) { return &default_allocator(); });
}

void add_shape_inference_slots(Table& api) {
  using Context = OrtShapeInferContext;
  api.add("ShapeInferContext_GetInputCount", [](const Context& context) { return context.inputs.size(); });
  api.add("ShapeInferContext_GetInputTypeShape",
          [](const Context& context, size_t index) { return &item_at(context.inputs, index); });
  api.add("ShapeInferContext_GetAttribute",
          [](const Context& context, const std::string& name) { return &attribute_of(context.info, name); });
  api.add("ShapeInferContext_SetOutputTypeShape",
          [](const Context& context, size_t index, const OrtTensorTypeAndShapeInfo& given) {
            // Only the rank is taken: such functions often write a number for a size that they were not told.
            Port& output = item_at(context.info.outputs, index);
            if (given.type != ONNXTensorElementDataType::Undefined) output.type = from_abi(given.type);
            if (given.has_shape && std::ranges::all_of(context.inputs, &OrtTensorTypeAndShapeInfo::has_shape))
              output.dimensions.emplace(given.sizes.size());
          });
}

OrtValue* make_output(OrtKernelContext& context, size_t index, std::span<const int64_t> sizes) {
  if (index >= context.outputs.size()) return nullptr;
  const Shape shape(sizes.begin(), sizes.end());
  OrtValue& output = context.outputs[index];
  if (!output.stored) output = {Tensor::uninitialized(context.info.outputs[index].type, shape)};
  require_argument(output.stored.shape() == shape, "output {} was made as {}, and cannot become {}", index,
                   output.stored, shape);
  return &output;
}

void add_context_slots(Table& api) {
  using Context = OrtKernelContext;
  api.add("KernelContext_GetInputCount", [](const Context& context) { return context.inputs.size(); });
  api.add("KernelContext_GetOutputCount", [](const Context& context) { return context.outputs.size(); });
  api.add("KernelContext_GetInput", [](const Context& context, size_t index) {
    return index < context.inputs.size() && context.inputs[index].stored ? &context.inputs[index] : nullptr;
  });
  api.add("KernelContext_GetOutput", [](Context& context, size_t index, const int64_t* sizes, size_t rank) {
    return make_output(context, index, array_of(sizes, rank));
  });
  api.add("KernelContext_GetLogger", [](const Context& context) { return &context.info.logger; });
  api.add("KernelContext_GetGPUComputeStream", [](const Context& /*context*/) -> void* { return nullptr; });
  api.add("KernelContext_GetAllocator", [](const Context& /*context*/, const OrtMemoryInfo& where) {
    require_cpu(where);
    return &default_allocator();
  });
  api.add("KernelContext_ParallelFor", [](const Context& context, void (*task)(void*, size_t), size_t count,
                                          size_t /*batches*/, void* user_data) {
    if (task != nullptr)
      context.info.threads.for_each(static_cast<int64_t>(count), [&](int64_t index) { task(user_data, index); });
  });
}

}  // namespace

void add_kernel_slots(Table& api) {
  add_attribute_slots(api);
  add_info_slots(api);
  add_shape_inference_slots(api);
  add_context_slots(api);
  api.add("Logger_GetLoggingSeverityLevel", [](const OrtLogger& logger) { return logger.level; });
  api.add("Logger_LogMessage", [](const OrtLogger& logger, OrtLoggingLevel level, const std::string& message,
                                  const std::string& file, int line, const std::string& function) {
    logger.log(level, message, text("{}:{} {}", file.substr(file.rfind('/') + 1), line, function));
  });
}

}  // namespace ortolan::ort
