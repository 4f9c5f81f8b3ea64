// From the files of the command line to tensors for a model.
#pragma once

#include "formats/input.h"
#include "report.h"
#include "request.h"

namespace ortolan::cli {

/// Whether its extension is that of a format that is read, but for .txt.
bool may_be_input(const std::filesystem::path& file);

class InputReader {
 public:
  /// `multiples` is as from Model::size_multiples(), and is asked for only if it is needed.
  InputReader(std::vector<Port> ports, const Request& request, std::function<std::vector<Shape>()> multiples = {});

  /// For the inputs, with the sizes of --dim.
  InputReader(const Model& model, const Request& request);

  const std::vector<Port>& ports() const { return ports_; }
  const Shape& multiples_of(const Port& port);

  /// Each argument is FILE or NAME=FILE. They need not serve all the ports.
  std::vector<Input> read(const std::vector<std::string>& arguments);

  /// The port that `argument` names, or null, and its path.
  std::pair<const Port*, std::string> split(const std::string& argument) const;

 private:
  std::vector<Input> read_file_for(std::span<const Port> ports, const std::string& path);
  std::vector<Input> parse(std::span<const Port> ports, const std::string& path);

  std::vector<Port> ports_;
  const Request& request_;
  std::function<std::vector<Shape>()> find_multiples_;
  std::vector<Shape> multiples_;
};

std::vector<NamedTensor> tensors_of(const std::vector<Input>& inputs);

/// What each input is, and how it was made.
Table table_of(const std::vector<Input>& inputs);

/// The files of one set of ONNX's test data whose names start with `prefix`, such as "input_".
std::vector<std::string> test_files_in(const std::filesystem::path& folder, std::string_view prefix);

}  // namespace ortolan::cli
