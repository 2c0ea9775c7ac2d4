// What `mend` makes of a budget, and what it says it has judged. No runtime is started.
#include "biopsy/mend.h"

#include <gmock/gmock.h>

#include "base/scratch.h"
#include "exec/executor.h"
#include "graph/format.h"
#include "onnx_text.h"
#include "pair/coverage.h"
#include "pair/restoring.h"

namespace biopsy::conversion {
namespace {

using testing::_;
using testing::ElementsAre;
using testing::FieldsAre;

constexpr double kTargetDb = 30;

/// Of eight segments, the third alone does any harm. The time runs out after so many measurements.
Restoration restoration_within(size_t measurements) {
  std::vector<Restorable> restorables(8);
  for (size_t i = 0; i < restorables.size(); ++i) restorables[i] = {.segment = i, .sqnr_db = 60, .extra_bytes = 10};
  return choose_restored(restorables, kTargetDb, [&](const Choice& choice) -> Quality {
    if (measurements-- == 0) throw OutOfBudget();
    return {100 + 10 * choice.size(), (choice.contains(2) ? 40.0 : 10.0) + static_cast<double>(choice.size())};
  });
}

TEST(MendBudget, GivesTheSmallestChoiceSoFarThatReachesTheTarget) {
  const Restoration whole = restoration_within(SIZE_MAX);
  EXPECT_FALSE(whole.out_of_budget);
  EXPECT_THAT(whole.best, ElementsAre(2));
  size_t reached = 0;
  for (size_t budget = 1; budget < whole.tried.size(); ++budget) {
    const Restoration cut_short = restoration_within(budget);
    EXPECT_TRUE(cut_short.out_of_budget);
    const Quality& best = cut_short.tried.at(cut_short.best);
    if (best.sqnr_db >= kTargetDb) ++reached;
    for (const auto& [choice, quality] : cut_short.tried) {
      if (quality.sqnr_db < kTargetDb) continue;
      EXPECT_GE(best.sqnr_db, kTargetDb);
      EXPECT_LE(best.bytes, quality.bytes);
    }
  }
  EXPECT_GT(reached, 1U);
  EXPECT_TRUE(restoration_within(0).tried.empty());
}

constexpr const char* kThreeOutputs = R"(g (float[4] x) => (float[4] y, float[4] z, int64[1] best) {
  a = Sin(x)  y = Neg(a)  z = Cos(x)  b = Abs(a)  best = ArgMax(b) })";

TEST(MendBudget, WritesNothingIfTheTimeRunsOutBeforeAnyModelIsMeasured) {
  const ScratchFolder folder(std::filesystem::temp_directory_path());
  const Path model = folder.path() / "model.onnx";
  save_model(onnx_text::text_graph(kThreeOutputs), model);
  const Path output = folder.path() / "mended.onnx";
  const MendReport report =
      mend({.converted = model, .original = model, .output = output, .sqnr_db = kTargetDb, .max_seconds = 0});
  EXPECT_TRUE(report.out_of_budget);
  EXPECT_FALSE(report.reached);
  EXPECT_FALSE(std::filesystem::exists(output));
  EXPECT_THAT(report.coverage, FieldsAre(5, 0, 3, 0, 1, 0, testing::SizeIs(4), 0, _, ""));
}

TEST(MendCoverage, CountsTheNodesBehindTheOutputsThatWereMeasured) {
  const Graph graph = onnx_text::text_graph(kThreeOutputs);
  const auto coverage_for = [&](const OutputChoice& choice) {
    const Ports ports(graph, graph);
    const OutputSelection selection(ports, choice);
    return coverage_of(graph, selection, choice, std::vector<OutputFigures>(selection.outputs().size()), 3, 3);
  };
  EXPECT_THAT(coverage_for({}), FieldsAre(5, 3, 3, 2, 3, 3,
                                          ElementsAre(FieldsAre("outputs that hold no real numbers", 1),
                                                      FieldsAre("nodes that no judged output depends on", 2)),
                                          0, _, ""));
  EXPECT_THAT(coverage_for({.outputs = {"z"}}),
              FieldsAre(5, 1, 3, 1, 3, 3,
                        ElementsAre(FieldsAre("outputs that --outputs leaves out", 2),
                                    FieldsAre("nodes that no judged output depends on", 4)),
                        0, _, ""));
}

}  // namespace
}  // namespace biopsy::conversion
