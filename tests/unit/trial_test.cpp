// Which shortcuts a reference may take on a large model.
#include "search/trial.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "onnx_text.h"

namespace biopsy {
namespace {

using testing::ElementsAre;
using Specs = std::vector<std::string>;

constexpr const char* kRunner = "onnxruntime";
constexpr const char* kReference = "onnxruntime:opt=none";
constexpr const char* kUnplanned = "onnxruntime:opt=none,mem_reuse=0";
constexpr const char* kUnpacked = "onnxruntime:opt=none,config.session.disable_prepacking=1";
constexpr int kManyNodes = 2001;

class ListingExecutor final : public Executor {
 public:
  explicit ListingExecutor(Specs failing) : failing_(std::move(failing)) {}
  Specs asked;

 private:
  Outcome execute(const Case& subject, const CaseFiles& /*files*/, const RunnerSpec& runner,
                  const RunLimits& /*limits*/) override {
    asked.push_back(runner.to_string());
    if (std::ranges::contains(failing_, asked.back())) return {.failure = Failure{.phase = "run"}};
    return {.outputs = {{"y", subject.values.begin()->second}}};
  }

  Specs failing_;
};

std::string chain_of(int nodes) {
  std::string body;
  for (int i = 1; i < nodes; ++i) body += fmt::format(" v{} = Neg(v{})", i, i - 1);
  return fmt::format("{} y = Neg(v{})", body, nodes - 1);
}

struct Question {
  std::string body = chain_of(1);
  bool is_rough = false;
  Specs failing;
  std::string reference = kReference;
};

Specs runs_for(const Question& question) {
  const Graph graph = onnx_text::text_graph("g (float[2] v0) => (float[2] y) {" + question.body + "}");
  const Key input = graph.values[graph.main().inputs[0]].key;
  const Case subject = {
      graph, {{input, {.tensor = Tensor::filled(DType::kFloat32, {2}, 1)}}}, RunnerSpec::parse(kRunner, *graph.format)};
  ListingExecutor executor(question.failing);
  const RunnerSpec reference = RunnerSpec::parse(question.reference, *graph.format);
  Trial(executor, subject, {.reference = reference, .is_rough = question.is_rough}).run();
  return executor.asked;
}

TEST(Shortcuts, OnlyTheReferenceOfALargeModelTakesThem) {
  EXPECT_THAT(runs_for({}), ElementsAre(kRunner, kReference));
  EXPECT_THAT(runs_for({.body = chain_of(kManyNodes)}), ElementsAre(kRunner, kUnplanned));
  EXPECT_THAT(runs_for({.is_rough = true}), ElementsAre(kRunner, kUnpacked));
}

TEST(Shortcuts, NeverDecideThatTheReferenceFails) {
  EXPECT_THAT(runs_for({.is_rough = true, .failing = {kUnpacked}}), ElementsAre(kRunner, kUnpacked, kReference));
}

TEST(Shortcuts, DoNotVouchForAModelOnWhichTheRunnerFails) {
  EXPECT_THAT(runs_for({.body = chain_of(kManyNodes), .failing = {kRunner}}), ElementsAre(kRunner, kReference));
}

TEST(Shortcuts, LeaveQuantisedKernelsAndTheUsersKeysAlone) {
  const std::string quantized =
      "s = Constant<value = float {0.1}>() z = Constant<value = uint8 {0}>() q = QuantizeLinear(v0, s, z) "
      "y = DequantizeLinear(q, s, z)";
  EXPECT_THAT(runs_for({.body = quantized, .is_rough = true}), ElementsAre(kRunner, kReference));
  const std::string own = "onnxruntime:mem_reuse=1";
  EXPECT_THAT(runs_for({.body = chain_of(kManyNodes), .reference = own}), ElementsAre(kRunner, own));
}

}  // namespace
}  // namespace biopsy
