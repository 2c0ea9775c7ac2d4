#pragma once

#include <optional>

#include "biopsy/common.h"
#include "biopsy/conversion.h"
#include "biopsy/cost.h"
#include "biopsy/coverage.h"
#include "biopsy/precision.h"

namespace biopsy {

struct CompareOptions {
  Path model;
  Path other;             ///< If given, it is taken to be right, and runs on `reference`, by default on `runner`.
  std::string runner;     ///< "NAME[:key=value,...]"; the format's default if empty.
  std::string reference;  ///< The format's reference if empty.
  InputOptions inputs;
  bool locate = false;  ///< Also finds the first node that goes wrong; with `other`, ranks the segments by harm.
  std::optional<double> rtol;
  std::optional<double> atol;  ///< In steps for quantised values.
  std::optional<double> timeout_seconds;
  Path html;
  Path csv;
  uint64_t seed = 0;
  size_t jobs = 0;  ///< Pieces run at once; 0 for all cores.
  bool force = false;
  ProgressListener progress;
  std::optional<double> max_seconds;  ///< Bounds the whole command.
  Path expected;                      ///< Outputs that are held to be right. They choose the reference.
  OutputChoice choice;                ///< With `other`: what counts in `figures` and `ranking`.
  std::string via;  ///< A command, such as "ssh HOST", through which the runner's workers are started.
  std::vector<std::string> witnesses;   ///< Further runners whose word counts on a single node. They imply `locate`.
  std::optional<std::string> versions;  ///< So does the runtime's newest release in "FIRST..LAST", or of all if empty.
  std::string command;                  ///< The user's command line, if there is one, for advice to repeat.
  std::vector<std::string> converters;  ///< The model passes through these before the runner gets it.
  std::vector<std::string> ports;       ///< With `other`: pairs of inputs or outputs, as "CONVERTED=ORIGINAL[:AXES]".
  Targets targets;                      ///< If there are any, they take the place of the tolerance in the verdict.
  std::optional<double> slower_than;    ///< These three are as in `FailureOptions`.
  std::optional<double> slower_load_than;
  std::optional<double> more_memory_than;
};

/// How far a value is from the reference's. The errors cover the places where both are finite.
struct Deviation {
  std::string type;  ///< "float32[1,1000]"
  std::string reference_type;
  bool in_steps = false;  ///< The value is quantised, so `max_absolute` counts steps.
  uint64_t count = 0;
  uint64_t wrong = 0;  ///< Numbers past the tolerance; at least 1 where the types differ.
  double max_absolute = 0;
  double max_relative = 0;
  double tolerance_used = 0;  ///< Above 1 is wrong. Infinite for another type, a new NaN, or where no error is allowed.
  double sqnr_db = 0;         ///< Infinite for equal values.
  double cosine = 1;
  uint64_t nans = 0;
  uint64_t infinities = 0;
  uint64_t reference_nans = 0;
  uint64_t reference_infinities = 0;
};

struct CompareReport {
  enum class Verdict : uint8_t {
    kAgree,
    kDiffer,     ///< And no cause was sought, or none found.
    kWrongNode,  ///< See `first`. The outputs may agree all the same.
    kDrift,      ///< The outputs differ because errors that are each within tolerance add up.
    kRunnerFails,
    kReferenceFails,
    kBothFail,
    kOutOfBudget,  ///< The time ran out with the question open.
    kUndecided,    ///< Nothing could be compared, or no reference gives the expected outputs.
    kTooCostly,    ///< The outputs agree, but time or memory is past a ratio. See `failure`.
  };
  struct Output {
    std::string name;
    Deviation deviation;
  };
  struct Sample {
    std::optional<Failure> failure;
    std::optional<Failure> reference_failure;
    std::vector<Output> outputs;
  };
  struct Node {
    std::string name;
    std::string op;
    int region = 0;
    int index = 0;
    std::string text;                      ///< "y = Gemm(x, w, transB=1)"
    std::optional<Deviation> own;          ///< Of its piece on the reference's values.
    std::optional<Deviation> accumulated;  ///< With every value exposed, from the start of its region.
    std::optional<Failure> failure;        ///< Of its piece, on the runner only.
    std::string note;                      ///< Why its own error is not known.
    bool float16_overflow = false;         ///< A result leaves float16's range on some sample. It decides nothing.
  };
  struct Location {
    size_t sample = 0;        ///< The one that is furthest off.
    std::vector<Node> nodes;  ///< In the order in which they run; a region's come before its caller.
    // Positions in `nodes`.
    std::optional<size_t> first;
    bool several_nodes = false;        ///< `first` is right by itself, and goes wrong only after others.
    std::vector<size_t> group;         ///< A few nodes, `first` among them, that go wrong together, if there are such.
    std::vector<std::string> remarks;  ///< What the other ways of looking showed, hints among it.
  };

  Verdict verdict = Verdict::kAgree;
  std::string model;
  std::string other;
  std::string runner;
  std::string runtime;
  std::string reference;
  std::string reference_runtime;
  /// A float output may be off by `atol + rtol * |expected| + peak * max|expected|`, a quantised one by `steps`.
  struct {
    double rtol = 0;
    double atol = 0;
    double peak = 0;
    double steps = 0;
  } tolerance;
  std::vector<Sample> samples;
  std::optional<Location> location;
  std::vector<std::string> warnings;
  std::vector<Path> files;
  /// Each number may also be off by what a slight change of the inputs and weights does to it.
  bool measures_noise = false;
  bool out_of_budget = false;
  std::string statement;                  ///< Why it is undecided, or too costly.
  std::vector<OutputFigures> figures;     ///< For two models, or with targets.
  std::optional<SegmentRanking> ranking;  ///< For two models, with `locate`.
  Placement placement;                    ///< On the runner.
  /// Each sample is right by itself, but one loaded model goes wrong on this run of it.
  struct LaterRun {
    size_t run = 0;  ///< Counted from 0.
    size_t sample = 0;
    Sample result;
  };
  std::optional<LaterRun> later_run;
  Coverage coverage;
  Precision precision;                 ///< The coarser of the two sides.
  std::optional<Fragility> fragility;  ///< For drift on a device of reduced precision.
  std::vector<Gate> gates;
  std::vector<CostComparison> costs;  ///< Empty unless both sides ran.
  std::vector<KernelCosts> kernels;   ///< With `locate`, where the costs were measured in turns.
  std::optional<Failure> failure;     ///< The cost that is past its ratio.
  std::optional<CostHint> cost_hint;
};

/// Compares one model on two runners, or two models, on every sample. A runtime's failure is a result.
CompareReport compare(const CompareOptions& options);

}  // namespace biopsy
