// The command line, parsed.
#pragma once

#include <ortolan/ortolan.h>

#include <map>
#include <string>
#include <vector>

#include "formats/fit_picture.h"
#include "formats/fit_table.h"

namespace ortolan::cli {

enum class FileFormat { Npy, Json, Csv };
enum class Language { Cpp, Python };

struct Request {
  std::string model;
  Options options;
  RunOptions limits;
  bool as_json = false;

  std::vector<std::string> inputs;  // Each is FILE, FOLDER or NAME=FILE.
  std::map<std::string, int64_t> free_sizes;
  PictureOptions pictures;
  TableOptions tables;
  std::vector<std::string> fetched;

  // inspect
  bool shows_plan = false;
  std::string plan_picture;
  std::optional<Language> code;

  // run
  std::string output_folder;
  FileFormat output_format = FileFormat::Npy;
  std::string labels;

  // check
  std::vector<std::string> expected;
  std::optional<double> tolerance;

  // bench
  double seconds = 2;
  int callers = 1;
  std::string trace;
  std::string peer;
};

}  // namespace ortolan::cli
