#include "support.h"

namespace {

TEST_F(DropIn, EveryElementTypeIsEchoedAndFedBack) {
  // By ONNX's number. The last two hold two elements in a byte.
  const std::vector<std::pair<int, size_t>> bits{{1, 32},  {2, 8},  {3, 8},   {4, 16},  {5, 16},  {6, 32},
                                                 {7, 64},  {9, 8},  {10, 16}, {11, 64}, {12, 32}, {13, 64},
                                                 {16, 16}, {17, 8}, {19, 8},  {21, 4},  {22, 4}};
  const Sizes shape{1, 6};
  for (const auto& [code, width] : bits) {
    SCOPED_TRACE(code);
    const auto type = static_cast<ONNXTensorElementDataType>(code);
    Ort::Session session = load(echo(tensor_type(type, {1, 6})));
    std::vector<uint8_t> bytes(6 * width / 8);
    for (size_t i = 0; i < bytes.size(); ++i)
      bytes[i] = type == ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL ? i % 2 : 255 - 37 * i;
    const Ort::Value x = Ort::Value::CreateTensor(cpu(), bytes.data(), bytes.size(), shape.data(), shape.size(), type);
    Ort::Value y = Ort::Value::CreateTensor(allocator, shape.data(), shape.size(), type);
    run_into(session, run(session, x), y);
    EXPECT_EQ(y.GetTensorTypeAndShapeInfo().GetElementType(), type);
    ASSERT_EQ(y.GetTensorSizeInBytes(), bytes.size());
    EXPECT_EQ(std::memcmp(y.GetTensorRawData(), bytes.data(), bytes.size()), 0);
  }
}

TEST_F(DropIn, NibblesAreLowFirst) {
  Ort::Session session =
      load(model(input("x", tensor_type(ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4, {3})) + weight("scale", {}, {1}) +
                 node("DequantizeLinear", {"x", "scale"}, {"y"}) + output("y", floats({3}))));
  std::array<uint8_t, 2> bytes{0xf2, 0x07};
  const int64_t size = 3;
  const auto x =
      Ort::Value::CreateTensor(cpu(), bytes.data(), bytes.size(), &size, 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4);
  EXPECT_THAT(elements(run(session, x)), ElementsAre(2, -1, 7));
}

TEST_F(DropIn, Strings) {
  const int64_t count = 3;
  Ort::Value x = Ort::Value::CreateTensor(allocator, &count, 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING);
  const std::array given{"żółw", "", "replaced"};
  x.FillStringTensor(given.data(), given.size());
  x.FillStringTensorElement("김", 2);
  EXPECT_EQ(std::string(x.GetResizedStringTensorElementBuffer(0, 7), 7), "żółw");

  Ort::Session session = load(echo(tensor_type(ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING, {3})));
  Ort::Value y = Ort::Value::CreateTensor(allocator, &count, 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING);
  run_into(session, run(session, run(session, x)), y);
  std::string all(y.GetStringTensorDataLength(), ' ');
  std::array<size_t, 3> offsets{};
  y.GetStringTensorContent(all.data(), all.size(), offsets.data(), offsets.size());
  EXPECT_EQ(all, "żółw김");
  EXPECT_THAT(offsets, ElementsAre(0, 7, 7));
  EXPECT_EQ(y.GetStringTensorElement(2), "김");
  EXPECT_THAT(failure_of([&] { y.GetStringTensorElementLength(3); }), HasSubstr("2: element index is out of bounds"));
}

TEST_F(DropIn, TensorsAreCheckedAsTheyAreMade) {
  Floats six(6);
  EXPECT_THAT(failure_of([&] { view(six, {-1, 6}); }),
              HasSubstr("2: tried creating tensor with negative value in shape"));
  EXPECT_THAT(failure_of([&] { view(six, {7}); }), HasSubstr("2: not enough space: expected 28, got 24"));
  Ort::Value smaller = view(six, {2, 2});
  EXPECT_EQ(&smaller.At<float>({1, 1}), &six[3]);
  EXPECT_EQ(smaller.GetTensorMemoryInfo().GetMemoryType(), OrtMemTypeCPUOutput);
  EXPECT_THAT(failure_of([&] { smaller.At<float>({2, 0}); }), HasSubstr("2: invalid location range"));
}

Bytes zip_map(ONNXTensorElementDataType key, const Bytes& labels) {
  return model(input("x", floats({"n", 2})) + node("ai.onnx.ml:ZipMap", {"x"}, {"y"}, labels) +
               output("y", sequence_type(map_type(key, floats({})))));
}

TEST_F(DropIn, ASequenceOfMapsFromIntegers) {
  Ort::Session session =
      load(zip_map(ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, attribute("classlabels_int64s", Sizes{7, 3})));
  const Ort::TypeInfo item = session.GetOutputTypeInfo(0).GetSequenceTypeInfo().GetSequenceElementType();
  EXPECT_EQ(item.GetMapTypeInfo().GetMapKeyType(), ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64);
  EXPECT_EQ(item.GetMapTypeInfo().GetMapValueType().GetTensorTypeAndShapeInfo().GetElementType(),
            ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT);
  const Ort::Value maps = run(session, tensor({1, 2, 3, 4}, {2, 2}));
  ASSERT_EQ(maps.GetCount(), 2);
  const Ort::Value second = maps.GetValue(1, allocator);
  EXPECT_EQ(second.GetTypeInfo().GetONNXType(), ONNX_TYPE_MAP);
  EXPECT_THAT(elements<int64_t>(second.GetValue(0, allocator)), ElementsAre(3, 7));
  EXPECT_THAT(elements(second.GetValue(1, allocator)), ElementsAre(4, 3));
}

TEST_F(DropIn, ASequenceOfMapsFromStrings) {
  const std::vector<std::string> labels{"dog", "cat"};
  Ort::Session session = load(zip_map(ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING, attribute("classlabels_strings", labels)));
  const Ort::Value map = run(session, tensor({1, 2}, {1, 2})).GetValue(0, allocator);
  EXPECT_EQ(map.GetValue(0, allocator).GetStringTensorElement(0), "cat");
  EXPECT_THAT(elements(map.GetValue(1, allocator)), ElementsAre(2, 1));
}

TEST_F(DropIn, AMapIsAnInput) {
  Ort::Session session =
      load(model(input("x", map_type(ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, floats({}))) +
                 node("ai.onnx.ml:DictVectorizer", {"x"}, {"y"}, attribute("int64_vocabulary", Sizes{5, 6, 7})) +
                 output("y", floats({1, 3}))));
  const Ort::Value map = Ort::Value::CreateMap(tensor<int64_t>({7, 5}, {2}), tensor({1, 2}, {2}));
  EXPECT_THAT(elements(run(session, map)), ElementsAre(2, 0, 1));
}

TEST_F(DropIn, ASequenceOfTensorsGoesInAndOut) {
  Ort::Session session = load(echo(sequence_type(tensor_type(ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, {"n"}))));
  const Ort::TypeInfo item = session.GetOutputTypeInfo(0).GetSequenceTypeInfo().GetSequenceElementType();
  EXPECT_EQ(item.GetTensorTypeAndShapeInfo().GetElementType(), ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64);
  std::vector<Ort::Value> items;
  items.push_back(tensor<int64_t>({1}, {1}));
  items.push_back(tensor<int64_t>({2, 3}, {2}));
  const Ort::Value y = run(session, Ort::Value::CreateSequence(items));
  ASSERT_EQ(y.GetCount(), 2);
  EXPECT_THAT(elements<int64_t>(y.GetValue(1, allocator)), ElementsAre(2, 3));
  items.push_back(tensor({4}, {1}));
  EXPECT_THAT(failure_of([&] { Ort::Value::CreateSequence(items); }),
              HasSubstr("Sequences must have tensors of the same data type"));
}

TEST_F(DropIn, AnOptionalMayBeLeftOut) {
  Ort::Session session = load(echo(optional_type(floats({1}))));
  EXPECT_EQ(session.GetInputTypeInfo(0).GetOptionalTypeInfo().GetOptionalElementType().GetONNXType(), ONNX_TYPE_TENSOR);
  EXPECT_FALSE(session.Run({}, nullptr, nullptr, 0, &kOutput, 1)[0].HasValue());
  EXPECT_THAT(elements(run(session, tensor({4}, {1}))), ElementsAre(4));
}

TEST_F(DropIn, ASessionHasAnAllocator) {
  const Ort::MemoryInfo info("Cpu", OrtArenaAllocator, 0, OrtMemTypeDefault);
  EXPECT_EQ(info.GetAllocatorName(), "Cpu");
  EXPECT_EQ(info.GetAllocatorType(), OrtArenaAllocator);
  EXPECT_EQ(info.GetDeviceId(), 0);
  const Ort::Session session = load(product());
  Ort::Allocator own(session, info);
  void* block = own.Alloc(1024);
  std::memset(block, 1, 1024);
  EXPECT_STREQ(own.GetStats().GetValue("InUse"), "1024");
  own.Free(block);
  EXPECT_STREQ(own.GetStats().GetValue("InUse"), "0");
}

TEST_F(DropIn, ARegisteredArenaLimitsOnlyTheSessionsThatUseIt) {
  const Ort::MemoryInfo info("Cpu", OrtArenaAllocator, 0, OrtMemTypeDefault);
  env.CreateAndRegisterAllocator(info, Ort::ArenaCfg(1 << 20, -1, -1, -1));
  Ort::Session alone = load(product());
  options.AddConfigEntry("session.use_env_allocators", "1");
  Ort::Session sharing = load(product());
  const Ort::Value large = tensor(Floats(1 << 20), {1 << 19, 2});
  EXPECT_EQ(elements(run(alone, large)).size(), 1 << 20);
  EXPECT_THAT(failure_of([&] { run(sharing, large); }), HasSubstr("Failed to allocate memory"));
  EXPECT_EQ(elements(run(sharing, tensor({1, 2}, {1, 2}))), elements(run(alone, tensor({1, 2}, {1, 2}))));
}

struct CountingAllocator : OrtAllocator {
  CountingAllocator() : OrtAllocator{ORT_API_VERSION} {
    Alloc = [](OrtAllocator* self, size_t bytes) {
      ++static_cast<CountingAllocator*>(self)->blocks;
      return std::malloc(bytes);
    };
    Free = [](OrtAllocator* self, void* block) {
      --static_cast<CountingAllocator*>(self)->blocks;
      std::free(block);
    };
    Info = [](const OrtAllocator* /*self*/) {
      return Ort::AllocatorWithDefaultOptions().GetInfo().operator const OrtMemoryInfo*();
    };
  }

  int blocks = 0;
};

TEST_F(DropIn, AProgramsOwnAllocatorServesRunsAndGetsAllBack) {
  CountingAllocator counting;
  env.RegisterAllocator(&counting);
  options.AddConfigEntry("session.use_env_allocators", "1");
  {
    Ort::Session session = load(product());
    const Ort::Value y = run(session, tensor({1, 2}, {1, 2}));
    EXPECT_THAT(elements(y), ElementsAre(4, 2));
    EXPECT_GT(counting.blocks, 0);
  }
  env.UnregisterAllocator(counting.Info(&counting));
  EXPECT_EQ(counting.blocks, 0);
}

}  // namespace
