// Whole models in ONNX's test folders, for the builds that have no Python module: other processors, and sanitizers.
#include <gtest/gtest.h>
#include <ortolan/ortolan.h>

#include <cmath>
#include <fstream>
#include <ranges>

#include "base/text.h"
#include "base/types.h"

namespace ortolan {
namespace {

namespace fs = std::filesystem;

Tensor read_case_file(const fs::path& path, const Port& port) {
  std::ifstream file(path, std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  return parse_onnx_value(std::as_bytes(std::span(bytes)), port).tensor;
}

/// With the tolerances of the onnx package's own runner.
bool matches_answer(const Tensor& result, const Tensor& answer) {
  if (result.type() != answer.type() || result.shape() != answer.shape()) return false;
  if (!answer) return true;
  if (is_collection(answer.type())) return std::ranges::equal(result.items(), answer.items(), matches_answer);
  const DataType wide = is_floating_point(answer.type()) ? DataType::Float64 : DataType::String;
  const Tensor got = result.cast(wide);
  const Tensor wanted = answer.cast(wide);
  if (wide == DataType::String) return std::ranges::equal(got.values<std::string>(), wanted.values<std::string>());
  const double tolerance = answer.type() == DataType::BFloat16 ? 0x1p-6 : 1e-3;
  return std::ranges::equal(got.values<double>(), wanted.values<double>(), [&](double a, double b) {
    return a == b || (std::isnan(a) && std::isnan(b)) || std::fabs(a - b) <= 1e-7 + tolerance * std::fabs(b);
  });
}

/// tests/python/test_standard.py gives the reasons.
bool is_left_out(const std::string& name) {
  constexpr std::array kParts{"adagrad",       "adam",      "momentum",        "gradient_of",
                              "image_decoder", "bernoulli", "training_dropout"};
  return std::ranges::any_of(kParts, [&](const char* part) { return name.find(part) != std::string::npos; });
}

void check_folder(const fs::path& folder) {
  const Model model(folder / "model.onnx");
  const fs::path data = folder / "test_data_set_0";
  std::vector<NamedTensor> inputs;
  for (const Port& port : model.inputs())
    inputs.push_back({port.name, read_case_file(data / text("input_{}.pb", inputs.size()), port)});
  const Outputs outputs = model.run(inputs);
  for (size_t index = 0; index < outputs.size(); ++index) {
    const Tensor answer = read_case_file(data / text("output_{}.pb", index), model.outputs()[index]);
    EXPECT_TRUE(matches_answer(outputs[index], answer)) << folder << ", output " << index;
  }
}

TEST(Models, AUsersOperatorOfAStandardNameIsNeverDropped) {
  // y = Identity(x) on float32[1], at opset 21.
  constexpr auto kModel = std::to_array(
      "\x08\x08\x42\x02\x10\x15\x3a\x28\x0a\x10\x0a\x01x\x12\x01y\x22\x08Identity"
      "\x5a\x0f\x0a\x01x\x12\x0a\x0a\x08\x08\x01\x12\x04\x0a\x02\x08\x01\x62\x03\x0a\x01y");
  Options options;
  options.operators["Identity"] = [](const CustomNode&) -> Kernel {
    return [](std::span<const Tensor>) { return std::vector{Tensor({1}, {7.0f})}; };
  };
  const Model model = Model::from_bytes(std::as_bytes(std::span(kModel).first(kModel.size() - 1)), options);
  const Tensor y = model.run({{"x", Tensor({1}, {1.0f})}})[0];
  EXPECT_EQ(y.values<float>()[0], 7);
}

TEST(Models, GiveTheAnswersInTheirFolders) {
  const char* roots = std::getenv("ORTOLAN_TEST_FOLDERS");
  if (roots == nullptr) GTEST_SKIP() << "ORTOLAN_TEST_FOLDERS is not set";
  int count = 0;
  for (const auto root : std::views::split(std::string_view(roots), ':')) {
    for (const fs::path& entry : fs::recursive_directory_iterator(std::string(root.begin(), root.end()))) {
      if (entry.filename() != "test_data_set_0" || is_left_out(entry.parent_path().filename())) continue;
      EXPECT_NO_THROW(check_folder(entry.parent_path())) << entry;
      ++count;
    }
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace ortolan
