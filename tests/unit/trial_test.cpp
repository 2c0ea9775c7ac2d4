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
  std::vector<Path> models;

 private:
  Outcome execute(const Case& subject, const CaseFiles& files, const Side& runner,
                  const RunLimits& /*limits*/) override {
    asked.push_back(runner.to_string());
    models.push_back(files.model);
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

struct Setting {
  std::string body = chain_of(1);
  bool is_rough = false;
  Specs failing;
  std::string reference = kReference;
};

void ask(ListingExecutor& executor, const Setting& setting, const Path& file = {}) {
  const Graph graph = onnx_text::text_graph("g (float[2] v0) => (float[2] y) {" + setting.body + "}");
  const Key input = graph.values[graph.main().inputs[0]].key;
  const Recording values = {{input, {.tensor = Tensor::filled(DType::kFloat32, {2}, 1)}}};
  const Case subject = {graph, values, Side::parse(kRunner, *graph.format), file};
  const Side reference = Side::parse(setting.reference, *graph.format);
  using enum Closeness::Rounding;
  Trial(executor, {subject, Reference{reference, {.rounding = setting.is_rough ? kGuessed : kMeasured}}}).run();
}

Specs runs_for(const Setting& setting) {
  ListingExecutor executor(setting.failing);
  ask(executor, setting);
  return executor.asked;
}

/// For each run, whether it got the user's own file.
std::vector<bool> uses_of_own_file(const Setting& setting) {
  const Path own = "users.onnx";
  ListingExecutor executor(setting.failing);
  ask(executor, setting, own);
  return executor.models | std::views::transform([&](const Path& model) { return model == own; }) |
         std::ranges::to<std::vector<bool>>();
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

TEST(Shortcuts, ACopyStandsInForTheUsersFileOnlyWhileNothingFails) {
  EXPECT_THAT(uses_of_own_file({}), ElementsAre(true, true));
  EXPECT_THAT(uses_of_own_file({.is_rough = true}), ElementsAre(true, false));
  EXPECT_THAT(uses_of_own_file({.is_rough = true, .failing = {kUnpacked}}), ElementsAre(true, false, true));
  EXPECT_THAT(uses_of_own_file({.is_rough = true, .failing = {kRunner}}), ElementsAre(true, true));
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
