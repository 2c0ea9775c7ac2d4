// What `compare` and `mend` both say of a converted model and its original.
#pragma once

#include <optional>

#include "biopsy/common.h"

namespace biopsy {

/// The numbers that count in a model's outputs.
struct OutputChoice {
  std::vector<std::string> outputs;  ///< All that hold real numbers, if empty.
  std::string mask;                  ///< An input that is 0 at the positions that do not count.
  std::string positions;             ///< "0", "-1" or "1:-1", among those that the mask leaves.
};

/// One output over all samples. A row is a vector along the last axis. A figure that cannot be had is NaN.
struct OutputFigures {
  std::string name;
  uint64_t rows = 0;
  double sqnr_db = 0;
  double cosine = 0;  ///< The mean over the rows.
  double least_cosine = 0;
  double top1_agreement = 0;  ///< The share of rows whose largest number is in the same place.
  double top5_agreement = 0;  ///< The share in which the original's largest is among the five largest.
  double kl_divergence = 0;   ///< The mean over the rows, in nats, from the original.
};

/// What each output that counts has to reach, over all samples.
struct Targets {
  std::optional<double> sqnr_db;
  std::optional<double> cosine;  ///< The mean over the rows.
  std::optional<double> top1;    ///< A share of the rows.

  bool empty() const { return !sqnr_db && !cosine && !top1; }
};

/// One target, at the output that is worst for it.
struct Gate {
  std::string figure;  ///< "sqnr", "cosine" or "top1".
  std::string output;
  double wanted = 0;
  double reached = 0;  ///< NaN if no output has the figure.

  bool is_met() const { return reached >= wanted; }
};

/// The nodes of each model that lead to a value which both have, from other such values.
struct SegmentReport {
  std::vector<std::string> nodes;  ///< Of the original. Where nodes have no names, those of their results.
  std::vector<std::string> converted_nodes;
  std::vector<std::string> ops;  ///< Of `nodes`.
  double output_sqnr_db = 0;     ///< Of the worst output, when this segment alone is converted. NaN if not measured.
  double own_sqnr_db = 0;        ///< Of its results, on the original's values.
  int64_t extra_bytes = 0;       ///< By which the original's constants exceed the converted ones.
  bool float16_overflow = false;
  std::string cause;    ///< "float16_overflow", "mask", "clipped_range", "outlier_channel", or empty.
  std::string note;     ///< The evidence for the cause, or why a figure is missing.
  std::string setting;  ///< Of the converter, if one would take most of the segment's error away.
  std::vector<std::string> converted_ops;
  std::vector<int> converted_indices;  ///< Positions in the file.
  std::vector<std::string> modules;    ///< For a PyTorch original: the modules' paths.
  std::vector<std::string> sources;    ///< And their lines, as "FILE:LINE: CODE".
};

/// How many of the original's floating-point activations were found in the converted model.
struct MatchCounts {
  uint64_t values = 0;
  uint64_t by_name = 0;
  uint64_t by_data = 0;
  uint64_t exact_segments = 0;   ///< Those without error, which are not listed.
  uint64_t largest_segment = 0;  ///< In nodes of the original.
};

struct SegmentRanking {
  std::vector<SegmentReport> segments;  ///< In the order in which they run.
  std::vector<size_t> worst;            ///< Positions in `segments`, the most harmful first.
  MatchCounts matching;
  /// In `segments`: the first whose error its arithmetic does not explain, unless a later one does far more harm.
  std::optional<size_t> first_wrong;
  bool is_across_formats = false;  ///< Or across layouts. Then one sample was measured, the one that is furthest off.
};

}  // namespace biopsy
