// What a custom operator is shown when its kernel is made, and when that runs.
#pragma once

#include <ortolan/custom_operator.h>

#include "base/threads.h"
#include "ort/key_values.h"
#include "ort/logger.h"
#include "ort/type_info.h"
#include "ort/values.h"

struct OrtOpAttr {
  std::string name;
  ortolan::Tensor value;
};

struct OrtKernelInfo {
  // The same for all the nodes of an operator.
  std::string domain;
  std::string type;
  OrtLogger logger;
  OrtKeyValuePairs::Entries config;
  ortolan::Threads threads;

  std::string node_name;
  int first_opset = 1;
  std::vector<ortolan::Port> inputs;
  std::vector<ortolan::Port> outputs;
  std::vector<OrtValue> constants;
  std::vector<OrtOpAttr> attributes;
};

struct OrtShapeInferContext {
  OrtKernelInfo& info;  // Its outputs are what gets inferred.
  mutable std::vector<OrtTensorTypeAndShapeInfo> inputs{info.inputs.begin(), info.inputs.end()};
};

struct OrtKernelContext {
  const OrtKernelInfo& info;
  std::vector<OrtValue> inputs;
  std::vector<OrtValue> outputs;
};
