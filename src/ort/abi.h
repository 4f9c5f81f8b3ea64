// The types in ONNX Runtime's binary interface whose layout programs see. They have its names, so that a test can hold
// the signature of each slot against its header.
#pragma once

#include <cstddef>
#include <cstdint>

// NOLINTBEGIN(readability-identifier-naming)

struct OrtApi;
struct OrtCustomHandleType;
struct OrtEnv;
struct OrtEpDevice;
struct OrtKernelContext;
struct OrtKernelInfo;
struct OrtKeyValuePairs;
struct OrtMemoryInfo;
struct OrtSession;
struct OrtShapeInferContext;
struct OrtStatus;
struct OrtSyncStream;
struct OrtThreadingOptions;
struct OrtValue;

enum class OrtErrorCode : int {
  Ok = 0,
  Fail = 1,
  InvalidArgument = 2,
  NoSuchFile = 3,
  RuntimeException = 6,
  InvalidProtobuf = 7,
  NotImplemented = 9,
  InvalidGraph = 10,
  LoadCanceled = 12,
};

enum class ExecutionMode : int { Sequential, Parallel };
enum class GraphOptimizationLevel : int { None, Basic, Extended, Layout, All = 99 };
enum class ONNXTensorElementDataType : int { Undefined };
enum class ONNXType : int { Unknown, Tensor, Sequence, Map, Optional = 6 };
enum class OrtAllocatorType : int { Device, Arena };
enum class OrtCustomOpInputOutputCharacteristic : int { Required, Optional, Variadic };
enum class OrtDeviceMemoryType : int { Default };
enum class OrtExecutionProviderDevicePolicy : int;
enum class OrtHardwareDeviceType : int { Cpu };
enum class OrtLanguageProjection : int;
enum class OrtLoggingLevel : int { Verbose, Info, Warning, Error, Fatal };
enum class OrtMemType : int { CpuInput = -2, CpuOutput, Default };
enum class OrtMemoryInfoDeviceType : int { Cpu, Gpu };
enum class OrtOpAttrType : int { Undefined, Int, Ints, Float, Floats, String, Strings };

using OrtLoggingFunction = void (*)(void* user_data, OrtLoggingLevel, const char* category, const char* id,
                                    const char* location, const char* message);

using OrtCreateThread = const OrtCustomHandleType* (*)(void* user_data, void (*work)(void*), void* argument);
using OrtJoinThread = void (*)(const OrtCustomHandleType*);

struct OrtApiBase {
  const OrtApi* (*get_api)(uint32_t version);
  const char* (*get_version_string)();
};

/// Like OrtCustomOp, a program's own ends after the members that its `version` had.
struct OrtAllocator {
  uint32_t version;
  void* (*alloc)(OrtAllocator*, size_t bytes);
  void (*free)(OrtAllocator*, void*);
  const OrtMemoryInfo* (*info)(const OrtAllocator*);
  void* (*reserve)(OrtAllocator*, size_t bytes);                          // Since 18.
  OrtStatus* (*get_stats)(const OrtAllocator*, OrtKeyValuePairs**);       // Since 23.
  void* (*alloc_on_stream)(OrtAllocator*, size_t bytes, OrtSyncStream*);  // Since 23.
  OrtStatus* (*shrink)(OrtAllocator*);
};

struct OrtCustomOp {
  uint32_t version;
  void* (*create_kernel)(const OrtCustomOp*, const OrtApi*, const OrtKernelInfo*);
  const char* (*name)(const OrtCustomOp*);
  const char* (*provider)(const OrtCustomOp*);
  ONNXTensorElementDataType (*input_type)(const OrtCustomOp*, size_t index);
  size_t (*input_count)(const OrtCustomOp*);
  ONNXTensorElementDataType (*output_type)(const OrtCustomOp*, size_t index);
  size_t (*output_count)(const OrtCustomOp*);
  void (*compute)(void* kernel, OrtKernelContext*);
  void (*destroy_kernel)(void* kernel);

  // Since 8.
  OrtCustomOpInputOutputCharacteristic (*input_characteristic)(const OrtCustomOp*, size_t index);
  OrtCustomOpInputOutputCharacteristic (*output_characteristic)(const OrtCustomOp*, size_t index);

  // Since 13.
  OrtMemType (*input_memory_type)(const OrtCustomOp*, size_t index);

  // Since 14.
  int (*least_variadic_inputs)(const OrtCustomOp*);
  int (*variadic_inputs_are_alike)(const OrtCustomOp*);
  int (*least_variadic_outputs)(const OrtCustomOp*);
  int (*variadic_outputs_are_alike)(const OrtCustomOp*);

  // Since 16.
  OrtStatus* (*create_kernel_with_status)(const OrtCustomOp*, const OrtApi*, const OrtKernelInfo*, void** kernel);
  OrtStatus* (*compute_with_status)(void* kernel, OrtKernelContext*);

  // Since 17.
  OrtStatus* (*infer_shapes)(const OrtCustomOp*, OrtShapeInferContext*);
  int (*first_opset)(const OrtCustomOp*);
  int (*last_opset)(const OrtCustomOp*);
};

struct OrtEnvCreationOptions {
  uint32_t version;
  OrtLoggingLevel log_level;
  const char* log_id;
  OrtLoggingFunction log_function;
  void* log_user_data;
  const OrtThreadingOptions* threading;
  const OrtKeyValuePairs* config;
};

// NOLINTEND(readability-identifier-naming)
