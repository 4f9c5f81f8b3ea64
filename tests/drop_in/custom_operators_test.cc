#include "support.h"

// It needs the header above.
#include <onnxruntime_lite_custom_op.h>

namespace {

using Ort::Custom::Tensor;

/// y = x * factor + offsets[i % 2], on all threads.
struct ScaleKernel {
  ScaleKernel(const OrtApi& /*api*/, const OrtKernelInfo* given) : info(given) {
    EXPECT_EQ(info.GetNodeName(), "the scaled");
    EXPECT_EQ(info.GetInputName(0), "x");
    EXPECT_EQ(info.GetAttribute<std::string>("note"), "hello");
    EXPECT_THAT(failure_of([&] { info.GetAttribute<int64_t>("absent"); }),
                HasSubstr("No attribute with name:'absent'"));
  }

  void Compute(OrtKernelContext* given) {  // NOLINT(readability-identifier-naming)
    const Ort::KernelContext context(given);
    EXPECT_EQ(static_cast<const OrtValue*>(context.GetInput(1)), nullptr);
    const Ort::ConstValue x = context.GetInput(0);
    std::function<void(size_t)> task =
        [&, y = context.GetOutput(0, x.GetTensorTypeAndShapeInfo().GetShape()).GetTensorMutableData<float>()](
            size_t i) { y[i] = x.GetTensorData<float>()[i] * factor + static_cast<float>(offsets[i % 2]); };
    const auto call = [](void* user_data, size_t i) { (*static_cast<decltype(task)*>(user_data))(i); };
    context.ParallelFor(call, x.GetTensorTypeAndShapeInfo().GetElementCount(), 0, &task);
  }

  Ort::ConstKernelInfo info;
  float factor = info.GetAttribute<float>("factor");
  Sizes offsets = info.GetAttributes<int64_t>("offsets");
};

// NOLINTBEGIN(readability-identifier-naming)
struct Scale : Ort::CustomOpBase<Scale, ScaleKernel> {
  static void* CreateKernel(const OrtApi& api, const OrtKernelInfo* info) { return new ScaleKernel(api, info); }
  static const char* GetName() { return "Scale"; }
  static size_t GetInputTypeCount() { return 2; }
  static size_t GetOutputTypeCount() { return 1; }
  static ONNXTensorElementDataType GetInputType(size_t /*index*/) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT; }
  static ONNXTensorElementDataType GetOutputType(size_t /*index*/) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT; }
  static auto GetInputCharacteristic(size_t index) {
    return index == 0 ? INPUT_OUTPUT_REQUIRED : INPUT_OUTPUT_OPTIONAL;
  }
};
// NOLINTEND(readability-identifier-naming)

Bytes scale_and_softmax(const Bytes& type) {
  const Bytes attributes = attribute("factor", 2.0F) + attribute("offsets", Sizes{0, -2}) + attribute("note", "hello");
  return model(input("x", type) + node("acme:Scale", {"x"}, {"scaled"}, attributes) +
               node("Softmax", {"scaled"}, {"y"}) + output("y", floats({"n", 2})));
}

TEST_F(DropIn, ACustomOperatorRunsAmongOurs) {
  const Scale scale;
  Ort::CustomOpDomain domain("acme");
  domain.Add(&scale);
  options.Add(domain);
  Ort::Session session = load(scale_and_softmax(floats({"n", 2})));
  EXPECT_THAT(elements(run(session, tensor({1, 2, 5, 6}, {2, 2}))), ElementsAre(0.5, 0.5, 0.5, 0.5));
  EXPECT_THAT(failure_of([&] { load(scale_and_softmax(tensor_type(ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8, {2}))); }),
              HasSubstr("it takes float32 as input 0"));
}

Ort::Status count_letters(const Tensor<std::string>& words, Tensor<int64_t>& counts) {
  int64_t* next = counts.Allocate(words.Shape());
  for (const std::string& word : words.Data()) {
    if (word.empty()) return {"a word is empty", ORT_INVALID_ARGUMENT};
    *next++ = std::ssize(word);
  }
  return Ort::Status{nullptr};
}

void count_floats(const Tensor<float>& numbers, Tensor<int64_t>& count) {
  *count.Allocate({1}) = numbers.NumberOfElement();
}

TEST_F(DropIn, CustomOperatorsAreChosenByTypeAndMayFail) {
  using Operator = std::unique_ptr<Ort::Custom::OrtLiteCustomOp>;
  const Operator of_strings(Ort::Custom::CreateLiteCustomOp("Count", "CPUExecutionProvider", count_letters));
  const Operator of_floats(Ort::Custom::CreateLiteCustomOp("Count", "CPUExecutionProvider", count_floats));
  Ort::CustomOpDomain domain("acme");
  domain.Add(of_strings.get());
  domain.Add(of_floats.get());
  options.Add(domain);
  const auto counter = [&](ONNXTensorElementDataType type) {
    return load(model(input("x", tensor_type(type, {"n"})) + node("acme:Count", {"x"}, {"y"}) +
                      output("y", tensor_type(ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, {1}))));
  };
  Ort::Session numbers = counter(ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT);
  EXPECT_THAT(elements<int64_t>(run(numbers, tensor({1, 1, 1}, {3}))), ElementsAre(3));

  Ort::Session letters = counter(ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING);
  const int64_t one = 1;
  Ort::Value word = Ort::Value::CreateTensor(allocator, &one, 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING);
  EXPECT_THAT(failure_of([&] { run(letters, word); }),
              testing::AllOf(HasSubstr("'the y'"), HasSubstr("a word is empty")));
  word.FillStringTensorElement("four", 0);
  EXPECT_THAT(elements<int64_t>(run(letters, word)), ElementsAre(4));
}

}  // namespace
