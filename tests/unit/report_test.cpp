#include <gmock/gmock.h>

#include "biopsy/biopsy.h"
#include "bundle/repro_folder.h"
#include "report/page.h"
#include "report/render.h"

namespace biopsy {
namespace {

using testing::HasSubstr;
using testing::Not;

template <typename Report>
class Judging : public testing::Test {};
using JudgingReports = testing::Types<BlameReport, CompareReport, MendReport, ReduceReport>;
TYPED_TEST_SUITE(Judging, JudgingReports);

TYPED_TEST(Judging, TellsItsCoverage) {
  TypeParam report;
  EXPECT_THAT(to_text(report), Not(HasSubstr("Judged")));
  report.coverage = {.nodes = 42,
                     .nodes_judged = 40,
                     .outputs = 2,
                     .outputs_judged = 1,
                     .samples = 1,
                     .samples_judged = 1,
                     .unjudged = {{"nodes that are random", 2}, {"outputs that they feed", 1}}};
  EXPECT_THAT(to_text(report), HasSubstr("\nJudged 40 of 42 nodes, 1 of 2 outputs and 1 of 1 sample. Not judged: nodes "
                                         "that are random (2); outputs that they feed (1).\n"));
  EXPECT_EQ(json_of(report)["coverage"], Json::parse(R"({
    "nodes": 42, "nodes_judged": 40, "outputs": 2, "outputs_judged": 1, "samples": 1, "samples_judged": 1,
    "unjudged": [{"reason": "nodes that are random", "count": 2}, {"reason": "outputs that they feed", "count": 1}],
    "nodes_witnessed": 0, "unwitnessed": [], "witness_command": ""})"));
}

TEST(Report, KeepsTheCoverageOutOfAFolder) { EXPECT_FALSE(shareable_record({}).json().contains("coverage")); }

TEST(Report, GivesTheFiguresOfAnUndecidedComparison) {
  const CompareReport report = {.verdict = CompareReport::Verdict::kUndecided,
                                .samples = {{.outputs = {{"logits", {.sqnr_db = 42.5}}}}},
                                .location = CompareReport::Location(),
                                .statement = "No reference gives these outputs."};
  EXPECT_THAT(page_of(report).findings, testing::ElementsAre(report.statement));
  EXPECT_THAT(to_text(report), testing::ContainsRegex("logits.*42.5"));
}

TEST(Report, FoldsOnlyEqualFailures) {
  const Failure first = {.phase = "run", .message = "first"};
  const Failure second = {.phase = "run", .message = "second"};
  const CompareReport report = {.runner = "npu", .samples = {{first}, {second}, {}, {first}}};
  EXPECT_THAT(to_text(report), HasSubstr("\nnpu raises an error while running, on samples 0, 3: first\n"
                                         "npu raises an error while running, on sample 1: second\n"));
}

TEST(Report, DoesNotTakeASpentBudgetForATargetOutOfReach) {
  const MendReport report = {.out_of_budget = true};
  EXPECT_THAT(to_text(report), testing::AllOf(HasSubstr("The time ran out"), Not(HasSubstr("out of reach"))));
  EXPECT_EQ(json_of(report)["out_of_budget"], true);
  EXPECT_EQ(json_of(BlameReport{.outcome = BlameReport::Outcome::kOutOfBudget})["outcome"], "out_of_budget");
}

}  // namespace
}  // namespace biopsy
