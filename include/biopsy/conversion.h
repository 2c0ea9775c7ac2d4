// What `compare` and `mend` both say of a converted model and its original.
#pragma once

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

/// The nodes of each model that lead to a value which both have, from other such values.
struct SegmentReport {
  std::vector<std::string> nodes;  ///< Of the original. Where nodes have no names, those of their results.
  std::vector<std::string> converted_nodes;
  std::vector<std::string> ops;  ///< Of `nodes`.
  double output_sqnr_db = 0;     ///< Of the worst output, when this segment alone is converted. NaN if not measured.
  double own_sqnr_db = 0;        ///< Of its results, on the original's values.
  int64_t extra_bytes = 0;       ///< By which the original's constants exceed the converted ones.
  bool float16_overflow = false;
  std::string cause;  ///< "float16_overflow", "clipped_range", "outlier_channel", or empty.
  std::string note;   ///< The evidence for the cause, or why a figure is missing.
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
};

}  // namespace biopsy
