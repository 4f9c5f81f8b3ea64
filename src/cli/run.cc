#include "commands.h"
#include "files.h"
#include "formats/failure.h"
#include "inputs.h"
#include "running.h"
#include "saving.h"
#include "summary.h"

namespace ortolan::cli {
namespace {

namespace fs = std::filesystem;

class Run {
 public:
  explicit Run(const Request& request)
      : request_(request),
        labels_(read_labels(request.labels)),
        model_(load(request)),
        reader_(model_, request),
        report_(request.as_json) {}

  Exit go() {
    std::vector<std::string> arguments = request_.inputs;
    const auto is_folder = [&](const std::string& argument) {
      return fs::is_directory(reader_.split(argument).second);
    };
    if (std::ranges::count_if(arguments, is_folder) > 1) fail("only one input can be a folder");
    const auto folder = std::ranges::find_if(arguments, is_folder);
    if (folder == arguments.end()) return run_single(arguments);
    const std::vector<std::string> test_files = test_files_in(*folder, "input_");
    return test_files.empty() ? run_batch(arguments, *folder) : run_single(test_files);
  }

 private:
  Json summaries_for(const std::vector<Input>& inputs, const fs::path& subfolder) const {
    const Outputs outputs = run_once(request_, model_, tensors_of(inputs), request_.fetched);
    Json summaries = Json::array();
    for (const NamedTensor& output : outputs) summaries.push_back(summarise(output, labels_));
    if (request_.output_folder.empty()) return summaries;
    const std::vector<std::string> paths = save(outputs, request_.output_folder / subfolder, request_.output_format);
    for (size_t index = 0; index < paths.size(); ++index) summaries[index]["file"] = paths[index];
    return summaries;
  }

  Exit run_single(const std::vector<std::string>& arguments) {
    const std::vector<Input> inputs = reader_.read(arguments);
    report_.add("Inputs", table_of(inputs));
    show_progress("running");
    report_.add("Outputs", summaries_for(inputs, ""),
                [](const Json& all) { std::ranges::for_each(all, print_summary); });
    report_.finish();
    return Exit::Success;
  }

  /// `argument`, which is among `arguments`, names a folder, and is made to name each of its files in turn.
  Exit run_batch(const std::vector<std::string>& arguments, std::string& argument) {
    const std::string folder = reader_.split(argument).second;
    const std::string prefix = argument.substr(0, argument.size() - folder.size());
    std::vector<fs::path> files = list_folder(folder);
    const auto passed_over = static_cast<int64_t>(std::erase_if(files, std::not_fn(may_be_input)));
    if (files.empty())
      fail("the folder '{}' has no .npy, .npz, .pb, JSON, CSV, JPEG or PNG files; subfolders are not searched", folder);

    Table table{{"file", "outputs", "error"}};
    int64_t failures = 0;
    for (const fs::path& file : files) {
      show_progress("running", static_cast<double>(table.rows.size()) / static_cast<double>(files.size()));
      argument = prefix + file.string();
      try {
        const std::vector<Input> inputs = reader_.read(arguments);
        const Json summaries = summaries_for(inputs, file.filename());
        if (std::cmp_equal(table.rows.size(), failures)) report_.add("First inputs", table_of(inputs));
        table.rows.push_back({file.filename().string(), {summaries, first_results(summaries)}, {}});
      } catch (const std::runtime_error& error) {
        print_error(fmt::format("{}: {}", file.filename().string(), error.what()));
        table.rows.push_back({file.filename().string(), {}, {error.what(), "failed", Style::Bad}});
        ++failures;
      }
    }
    report_.add("Results", table);
    report_.add("Files", Fields{{"run", std::ssize(files) - failures},
                                {"failed", failures},
                                {"other files and subfolders", passed_over}});
    report_.finish();
    return failures == 0 ? Exit::Success : Exit::Failure;
  }

  static std::string first_results(const Json& summaries) {
    constexpr size_t kMostShown = 3;
    std::vector<std::string> shown;
    for (size_t index = 0; index < std::min(summaries.size(), kMostShown); ++index)
      shown.push_back(fmt::format("{}: {}", summaries[index].value("name", ""), in_one_line(summaries[index])));
    return fmt::format("{}", fmt::join(shown, "; "));
  }

  const Request& request_;
  Labels labels_;
  Model model_;
  InputReader reader_;
  Report report_;
};

}  // namespace

Exit run(const Request& request) {
  return Run(request).go();
}

}  // namespace ortolan::cli
