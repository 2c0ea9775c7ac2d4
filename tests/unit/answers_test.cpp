// Whole commands on a fake runtime: the answer is right or unknown, whatever the machine does and whoever asks.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/hash.h"
#include "base/scratch.h"
#include "commands/commands.h"
#include "fake_runtime.h"
#include "formats/load.h"
#include "graph/generate.h"
#include "measure/measure.h"
#include "onnx_text.h"

namespace biopsy {
namespace {

using Ending = ReduceReport::Outcome;
using Operators = std::vector<std::string>;
using Samples = std::vector<std::vector<double>>;

/// A model and its samples on disk.
class Files {
 public:
  Files(const std::string& body, const Samples& samples) {
    const std::string weights =
        "<float[4] w = {0.3, 0.7, 1.1, 1.3}, float[4] fill = {0, 0, 0, -1e9}, float[1] tiny = {1e-7}>";
    save_model(onnx_text::text_graph("g (float[4] x) => (float[4] y) " + weights + " {" + body + "}"), model());
    std::filesystem::create_directory(inputs().file);
    for (size_t i = 0; i < samples.size(); ++i) {
      write_npz(inputs().file / fmt::format("{}.npz", i),
                {{"x", {.tensor = Tensor::of_numbers(DType::kFloat32, {4}, samples[i])}}});
    }
  }

  Path model() const { return folder_.path() / "model.onnx"; }
  InputOptions inputs() const { return {.file = folder_.path() / "inputs"}; }
  /// With a new output each time.
  ReduceOptions options(size_t jobs = 1) {
    return {.model = model(),
            .output = folder_.path() / fmt::format("out{}", ++outputs_),
            .inputs = inputs(),
            .jobs = jobs};
  }

 private:
  ScratchFolder folder_;
  int outputs_ = 0;
};

Operators operators_in(const Path& folder) {
  const Graph graph = load_model(folder / "model.onnx");
  return onnx_text::ops_of(graph, graph.main().nodes);
}

/// `middle` leads from `in` to `out`, amid `length` harmless nodes, and `ending` from `last` to `y`.
std::string buried(const std::string& middle, const std::string& ending, int length, Random& random) {
  const int place = static_cast<int>(random.below(length));
  std::string body = "v0 = Mul(x, w)";
  for (int i = 0; i < length; ++i) {
    if (i == place) body += fmt::format(" in = Abs(v{}) {}", i, middle);
    body += fmt::format(" v{} = {}({})", i + 1, random.below(2) == 0 ? "Neg" : "Abs",
                        i == place ? "out" : fmt::format("v{}", i));
  }
  return fmt::format("{} last = Neg(v{}) {}", body, length, ending);
}

constexpr const char* kFusible = "c = Cos(in) out = Elu(c)";
constexpr const char* kPlainEnding = "y = Abs(last)";

Samples plain_samples() { return {{0.5, -1, 2, 0.25}}; }

Operators culprits_of(FakeBug bug) { return bug == FakeBug::kFusion ? Operators{"Cos", "Elu"} : Operators{"Elu"}; }

// Faults of the machine

enum class Fault : uint8_t { kKill, kNoSpace, kLostWorker, kSlowStart, kLostDevice };

Failure failure_by(Fault fault) {
  using enum Failure::Kind;
  switch (fault) {
    case Fault::kKill: return {.kind = kCrash, .phase = "run", .signal = SIGKILL};
    case Fault::kNoSpace: return {.kind = kError, .phase = "load", .message = "OSError: No space left on device"};
    case Fault::kLostWorker: throw MachineFault("the worker has died");
    case Fault::kSlowStart: return {.kind = kHang, .phase = "setup"};
    case Fault::kLostDevice: return {.kind = kError, .phase = "load", .message = "the adapter is gone"};
  }
  std::unreachable();
}

/// False if the command could not tell. Any other result has to be the right one.
bool ends_right(FakeMachine& machine, const ReduceOptions& options) {
  try {
    const ReduceReport report = run_reduction(options, /*anonymous=*/true, machine.executor());
    if (report.outcome == Ending::kUndecided) return false;
    EXPECT_EQ(report.outcome, Ending::kWritten) << report.statement;
    EXPECT_EQ(report.failure.kind, machine.bug == FakeBug::kCrash ? Failure::Kind::kCrash : Failure::Kind::kMismatch);
    EXPECT_EQ(report.failure.signal, machine.bug == FakeBug::kCrash ? SIGSEGV : 0);
    EXPECT_EQ(report.cause.optimizers, Operators{"Guilty"});
    if (report.outcome == Ending::kWritten) {
      EXPECT_EQ(operators_in(options.output), culprits_of(machine.bug));
    }
    return true;
  } catch (const MachineFault&) {
    EXPECT_FALSE(std::filesystem::exists(options.output));
    return false;
  }
}

class Faults : public testing::TestWithParam<FakeBug> {
 protected:
  void SetUp() override {
    FakeMachine sound = {.bug = GetParam()};
    ASSERT_TRUE(ends_right(sound, files.options()));
    runs = sound.runs;
  }

  Random random{7};
  Files files{buried(kFusible, kPlainEnding, 8, random), plain_samples()};
  uint64_t runs = 0;
};

TEST_P(Faults, AtEveryKthRunChangeNothing) {
  for (uint64_t k = 2; k <= runs; ++k) {
    const auto fault = static_cast<Fault>(random.below(4));
    SCOPED_TRACE(fmt::format("fault {} at every {}th run", std::to_underlying(fault), k));
    FakeMachine machine = {.bug = GetParam(), .fault = [&](uint64_t run) {
                             return run % k == 0 ? std::optional(failure_by(fault)) : std::nullopt;
                           }};
    EXPECT_TRUE(ends_right(machine, files.options()));
  }
}

TEST_P(Faults, FromTheKthRunOnLeaveItUnknownAndResumingEndsRight) {
  uint64_t fewest_to_resume = runs;
  for (uint64_t k = 1; k <= runs; ++k) {
    const auto fault = static_cast<Fault>(random.below(5));
    SCOPED_TRACE(fmt::format("fault {} from run {} on", std::to_underlying(fault), k));
    FakeMachine broken = {.bug = GetParam(), .fault = [&](uint64_t run) {
                            return run >= k ? std::optional(failure_by(fault)) : std::nullopt;
                          }};
    ReduceOptions options = files.options(1 + random.below(3));
    if (ends_right(broken, options)) continue;  // It came too late to matter.
    options.resume = std::filesystem::exists(Path(options.output) += ".private/journal.jsonl");
    FakeMachine mended = {.bug = GetParam()};
    EXPECT_TRUE(ends_right(mended, options));
    fewest_to_resume = std::min<uint64_t>(fewest_to_resume, mended.runs);
  }
  EXPECT_LT(fewest_to_resume, runs / 2);
}

INSTANTIATE_TEST_SUITE_P(Search, Faults, testing::Values(FakeBug::kCrash, FakeBug::kFusion));

TEST(Controls, ADeviceThatIsLostForOneRunHidesNoBug) {
  Random random(3);
  Files files(buried(kFusible, kPlainEnding, 4, random), plain_samples());
  FakeMachine machine = {.bug = FakeBug::kFusion, .fault = [](uint64_t run) {
                           return run == 1 ? std::optional(failure_by(Fault::kLostDevice)) : std::nullopt;
                         }};
  EXPECT_TRUE(ends_right(machine, files.options()));
}

// The same question

TEST(SameQuestion, GetsTheSameAnswerAtAnySizeWithAnyJobsAndFromEachCommand) {
  constexpr std::array kEndings = {kPlainEnding, "y = Add(last, fill)", "y = Mul(last, tiny)"};
  Random random(11);
  for (int round = 0; round < 12; ++round) {
    const auto bug = static_cast<FakeBug>(round % 4);
    Samples samples(1 + random.below(12), plain_samples()[0]);
    for (size_t i = 0; i < samples.size(); ++i) samples[i][0] += 0.01 * static_cast<double>(i);
    samples[random.below(samples.size())][1] = 1000;
    Files files(buried(bug == FakeBug::kKernel ? "out = Elu(in)" : kFusible, kEndings[round % 3], 10, random), samples);

    for (const uint64_t large_bytes : {uint64_t{0}, UINT64_MAX}) {
      const size_t jobs = 1 + random.below(4);
      SCOPED_TRACE(fmt::format("round {}, large from {} bytes, {} jobs", round, large_bytes, jobs));
      FakeMachine machine = {.bug = bug, .large_bytes = large_bytes};
      const ReduceOptions options = files.options(jobs);
      const ReduceReport reduced = run_reduction(options, /*anonymous=*/true, machine.executor());
      const BlameReport blamed = run_blame({.model = files.model(), .inputs = files.inputs()}, machine.executor());
      const CompareReport located = measure_difference(
          {.model = files.model(), .inputs = files.inputs(), .locate = true, .jobs = jobs},
          [](const auto& /*files*/) {}, machine.executor());

      if (bug == FakeBug::kNone) {
        EXPECT_EQ(reduced.outcome, Ending::kDoesNotFail);
        EXPECT_EQ(blamed.outcome, BlameReport::Outcome::kDoesNotFail);
        EXPECT_EQ(located.verdict, CompareReport::Verdict::kAgree);
        for (const Coverage& coverage : {reduced.coverage, blamed.coverage, located.coverage}) {
          EXPECT_EQ(coverage.samples_judged, samples.size());
          EXPECT_EQ(coverage.nodes_judged, coverage.nodes);
          EXPECT_EQ(coverage.outputs_judged, 1);
        }
        continue;
      }
      ASSERT_EQ(reduced.outcome, Ending::kWritten) << reduced.statement;
      EXPECT_EQ(operators_in(options.output), culprits_of(bug));
      EXPECT_EQ(reduced.cause.optimizers, bug == FakeBug::kKernel ? Operators{} : Operators{"Guilty"});
      EXPECT_EQ(blamed.outcome, BlameReport::Outcome::kFails);
      EXPECT_EQ(blamed.failure.kind, reduced.failure.kind);
      EXPECT_EQ(blamed.cause.optimizers, reduced.cause.optimizers);
      ASSERT_TRUE(located.location && located.location->first);
      EXPECT_EQ(located.location->nodes[*located.location->first].op, "Elu");
    }
  }
}

// NaN

Ending ending_for(const std::string& body, const std::vector<double>& input) {
  Files files(body, {input});
  FakeMachine machine;
  return run_reduction(files.options(), /*anonymous=*/false, machine.executor()).outcome;
}

TEST(NonFinite, CountsOnlyWhereANodeMakesIt) {
  EXPECT_EQ(ending_for("a = Neg(x) y = Mul(a, w)", {1, NAN, 2, 3}), Ending::kDoesNotFail);
  EXPECT_EQ(ending_for("a = Neg(x) y = Mul(a, w)", {1, HUGE_VAL, 2, 3}), Ending::kDoesNotFail);
  EXPECT_EQ(ending_for("a = Abs(x) y = Sqrt(a)", {1, NAN, -2, 3}), Ending::kDoesNotFail);
  EXPECT_EQ(ending_for("a = Mul(x, w) y = Sqrt(a)", {1, NAN, -2, 3}), Ending::kWritten);
  EXPECT_EQ(ending_for("a = Neg(x) y = Add(a, x)", {1, HUGE_VAL, 2, 3}), Ending::kWritten);
}

}  // namespace
}  // namespace biopsy
