#pragma once

#include "biopsy/common.h"

namespace biopsy {

struct CaptureOptions {
  Path output;
  std::vector<std::string> command;  ///< It inherits standard input and output. Without one, the folder is listed.
  uint64_t samples = 8;              ///< How many of each model's first runs are kept.
  bool force = false;                ///< Adds to a folder that is not empty. Nothing in it is replaced.
};

struct CaptureReport {
  struct Model {
    Path model;
    Path inputs;  ///< Empty if it never ran.
    uint64_t samples = 0;
    std::string runner;
    std::string command;  ///< The `repro` to run next.
  };

  int exit_status = 0;  ///< The program's, as a shell gives it.
  Path output;
  std::vector<Model> models;
  std::vector<std::string> warnings;
};

/// Runs a Python program unchanged, and saves the models, samples and settings that it gives to onnxruntime, LiteRT and
/// OpenVINO. The folder is private.
CaptureReport capture(const CaptureOptions& options);

}  // namespace biopsy
