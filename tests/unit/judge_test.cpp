// The judge on tables of outcomes. Nothing is run.
#include "oracle/judge.h"

#include <gmock/gmock.h>

#include <cmath>

#include "onnx_text.h"
#include "oracle/cost_ratio.h"
#include "oracle/noise.h"
#include "oracle/operands.h"

namespace biopsy {
namespace {

using namespace onnx_text;

using Kind = Failure::Kind;
using Numbers = std::vector<double>;

Outcome giving(const Numbers& numbers, DType dtype = DType::kFloat32) {
  return {.outputs = {{"y", {.tensor = Tensor::of_numbers(dtype, {std::ssize(numbers)}, numbers)}}}};
}

Outcome failing(Kind kind, const std::string& message = "") {
  return {.failure = Failure{.kind = kind, .phase = "run", .message = message}};
}

/// The reference gives `expected`, and perturbing moves each number by its `noise`.
Evidence evidence_of(const Numbers& actual, const Numbers& expected, Numbers noise = {}) {
  noise.resize(expected.size());
  for (size_t i = 0; i < noise.size(); ++i) noise[i] += expected[i];
  return {
      .actual = giving(actual), .expected = giving(expected), .perturbed = std::vector(kPerturbedRuns, giving(noise))};
}

class Judge : public testing::Test {
 protected:
  Verdict verdict(const Evidence& evidence) const { return judge(question, evidence)->verdict; }
  void lock_on(const Evidence& first) { question = locked_on(question, *judge(question, first)); }

  Question question = {{text_graph("g (float[N] secret) => (float[N] y) { [hidden] y = Exp(secret) }")},
                       Reference{Side{"reference"}}};
  Case& subject = question.subject;
  void SetUp() override { question.sought.mask = std::make_shared<MessageMask>(subject.graph); }
};

TEST_F(Judge, AsksOnlyForWhatItNeeds) {
  Evidence evidence = {.actual = giving({1, 2})};
  EXPECT_EQ(judge(question, evidence).error(), Need::kReference);
  evidence.expected = giving({1, 2.001});
  EXPECT_EQ(verdict(evidence), Verdict::kPass);
  evidence.expected = giving({1, 2.1});
  EXPECT_EQ(judge(question, evidence).error(), Need::kPerturbedRuns);
  evidence.perturbed = {giving({1, 2.2})};
  EXPECT_EQ(verdict(evidence), Verdict::kPass);
}

TEST_F(Judge, ACostTakesALeadOfThreeRounds) {
  question.oracle = CostRatio{Side{"reference"}, {{Kind::kSlow, 2}}};
  const auto after = [&](const Numbers& ratios, double seconds = 1e-3) {
    Evidence evidence = {.actual = {.run_seconds = {ratios[0] * seconds}},
                         .expected = Outcome{.run_seconds = {seconds}}};
    for (const double ratio : ratios | std::views::drop(1))
      evidence.timings.push_back({{.run_seconds = {9 * seconds, ratio * seconds}}, {.run_seconds = {seconds}}});
    return judge(question, evidence).transform([](const Judgement& seen) { return seen.verdict; });
  };
  EXPECT_EQ(after({3, 3}), std::unexpected(Need::kTimings));
  EXPECT_EQ(after({3, 3, 3}), Verdict::kSame);
  EXPECT_EQ(after({1, 3, 3, 3, 3}), Verdict::kSame) << "one busy moment of the reference's";
  EXPECT_EQ(after({3, 1, 1, 1}), Verdict::kPass) << "one of the runner's";
  EXPECT_EQ(after({3, 3}, 1e-6), Verdict::kPass) << "too little to tell from the call";
}

TEST_F(Judge, AnEarlyStopFollowsTheReference) {
  question.timeout.early_stop = {.least = {"run", 1}};
  EXPECT_EQ(cutoff_for(question, {.run_seconds = 0.001, .load_seconds = 9}).seconds, 1);
  EXPECT_EQ(cutoff_for(question, {.run_seconds = 0.5}).seconds, 10);
}

TEST_F(Judge, LargeNumbersHideNoErrorBesideThem) {
  EXPECT_EQ(verdict(evidence_of({-1e9, -1e9, 0.6}, {-1e9, -1e9, 0.5}, {8000, 8000, 1e-5})), Verdict::kSame);
  EXPECT_EQ(verdict(evidence_of({640, 480, 0.52}, {640, 480, 0.5}, {4e-3, 4e-3, 1e-6})), Verdict::kSame);
}

TEST_F(Judge, TinyOutputsAreJudgedOnTheirOwnScale) {
  EXPECT_EQ(verdict(evidence_of({2e-7}, {1e-7}, {1e-12})), Verdict::kSame);
}

TEST_F(Judge, AFlippedDecisionExcusesOnlyItself) {
  Numbers expected(20, 3);
  Numbers actual = expected;
  actual[0] = 4;
  EXPECT_EQ(verdict(evidence_of(actual, expected, {1})), Verdict::kPass);
  actual[5] = 4;
  EXPECT_EQ(verdict(evidence_of(actual, expected, {1})), Verdict::kSame);
}

TEST_F(Judge, AUsersToleranceIsAllThatCounts) {
  question.reference()->closeness.atol = 0.5;
  EXPECT_EQ(verdict(evidence_of({1.4}, {1})), Verdict::kPass);
  EXPECT_EQ(verdict(evidence_of({1.6}, {1}, {10})), Verdict::kSame);
}

TEST_F(Judge, AnotherKindOfErrorIsAnotherFailure) {
  lock_on(evidence_of({2}, {1}));
  EXPECT_EQ(verdict(evidence_of({3}, {1})), Verdict::kSame);
  EXPECT_EQ(verdict(evidence_of({NAN}, {1})), Verdict::kDifferent);
  EXPECT_EQ(verdict(evidence_of({1, 1}, {1})), Verdict::kDifferent);
  EXPECT_EQ(verdict(evidence_of({1.002}, {1})), Verdict::kPass) << "too near the edge of the noise";
}

TEST_F(Judge, LargeIntegersAreComparedExactly) {
  const auto holding = [](int64_t number) {
    return Outcome{.outputs = {{"y", {.tensor = Tensor::of_integers(DType::kInt64, {1}, {&number, 1})}}}};
  };
  const Outcome right = holding(int64_t{1} << 60);
  const Evidence evidence = {
      .actual = holding((int64_t{1} << 60) + 1), .expected = right, .perturbed = std::vector(kPerturbedRuns, right)};
  EXPECT_EQ(verdict(evidence), Verdict::kSame);
}

TEST_F(Judge, SignaturesMaskNamesAndSizesButNotTypes) {
  const auto error = [](const std::string& message) {
    return Evidence{.actual = failing(Kind::kError, message), .expected = giving({1})};
  };
  lock_on(error("Conv2D 'hidden' has no int8 kernel for secret of size 64, type 'tensor(uint8)'"));
  EXPECT_EQ(verdict(error("Conv2D 'N__0' has no int8 kernel for X__1 of size 2, type 'tensor(uint8)'")),
            Verdict::kSame);
  for (const char* other : {"Conv3D 'N__0' has no int8 kernel for X__1 of size 2, type 'tensor(uint8)'",
                            "Conv2D 'N__0' has no int32 kernel for X__1 of size 2, type 'tensor(uint8)'",
                            "Conv2D 'N__0' has no int8 kernel for X__1 of size 2, type 'tensor(float)'"}) {
    EXPECT_EQ(verdict(error(other)), Verdict::kDifferent) << other;
  }
}

TEST_F(Judge, OurOwnDoingIsNeverAFailure) {
  lock_on({.actual = failing(Kind::kCrash), .expected = giving({1})});
  EXPECT_EQ(verdict({.actual = failing(Kind::kCrash), .expected = failing(Kind::kError)}), Verdict::kInvalid);
  EXPECT_EQ(verdict({.actual = failing(Kind::kHang), .expected = giving({1})}), Verdict::kUnknown);
  Outcome limit = failing(Kind::kError);
  limit.beyond_driver = true;
  EXPECT_EQ(verdict({limit}), Verdict::kInvalid);
}

TEST_F(Judge, AnInfinityIsNotTheNanThatIsSought) {
  Evidence nan = evidence_of({NAN}, {NAN});
  nan.has_traced = true;
  lock_on(nan);
  EXPECT_EQ(verdict(nan), Verdict::kSame);
  EXPECT_EQ(verdict(evidence_of({-HUGE_VAL}, {-HUGE_VAL})), Verdict::kPass);
}

TEST_F(Judge, AReferenceThatFailsWhileTimedIsNotFast) {
  question.oracle = CostRatio{Side{"reference"}, {{Kind::kSlow, 2}}};
  Evidence evidence = {.actual = {.run_seconds = {1}}, .expected = Outcome{.run_seconds = {0.1}}};
  evidence.timings.assign(3, {{.run_seconds = {1}}, {.run_seconds = {0.1}}});
  EXPECT_EQ(verdict(evidence), Verdict::kSame);
  evidence.timings[1].reference = failing(Kind::kCrash);
  EXPECT_EQ(verdict(evidence), Verdict::kUnknown);
}

TEST_F(Judge, AQuantisedGroupMayRoundOnlyTiesTheOtherWay) {
  subject = {text_graph("g (float[N] x) => (uint8[N] y) <float s = {0.3}> { y = QuantizeLinear(x, s) }")};
  question.reference()->closeness.rounding = Closeness::Rounding::kOnceAtTheEnd;
  const auto group = [&](int off_by, size_t count, double exact) {
    Numbers actual(100, 10);
    std::fill_n(actual.begin(), count, 10 + off_by);
    const Key key = subject.graph.values[subject.graph.main().outputs[0]].key;
    return verdict({.actual = giving(actual, DType::kUint8),
                    .expected = giving(Numbers(100, 10), DType::kUint8),
                    .unrounded = Recording{{key, {.tensor = Tensor::filled(DType::kFloat64, {100}, exact)}}}});
  };
  EXPECT_EQ(group(1, 100, 10.49), Verdict::kPass);
  EXPECT_EQ(group(1, 10, 10.2), Verdict::kPass);
  EXPECT_EQ(group(1, 11, 10.2), Verdict::kSame);
  EXPECT_EQ(group(2, 1, 10.2), Verdict::kSame);

  // Dividing by a power of two is exact, so a tie has one right answer.
  subject = {text_graph("g (float[N] x) => (uint8[N] y) <float s = {0.5}> { y = QuantizeLinear(x, s) }")};
  EXPECT_EQ(group(1, 1, 10.5), Verdict::kSame);
}

TEST(Perturb, LeavesStructureChosenNumbersAndExactOperandsAlone) {
  const Graph graph = text_graph(R"(g (float[1,2] x) => (float[1,4] y, float[2] z)
      <float[2] scales = {1, 2.25}, float half = {0.5}, float[2] w = {0.37, 0.81}, float[2] ties = {2.5, 3.5}> {
        a = Mul(x, w) b = Mul(a, half) y = Resize(b, , scales) z = Round(ties) })");
  const Case moved = perturbed({graph}, 0x1p-17, 0);
  const auto has_moved = [&](const std::string& name) {
    const ValueId id = value_named(graph, name);
    return moved.graph.values[id].data->numbers() != graph.values[id].data->numbers();
  };
  EXPECT_TRUE(has_moved("w"));
  for (const char* name : {"scales", "half", "ties"}) EXPECT_FALSE(has_moved(name)) << name;
}

}  // namespace
}  // namespace biopsy
