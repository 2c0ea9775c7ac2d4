// Each move by itself, on a graph written as text and a check that looks at the case.
#include "reduce/moves.h"

#include <gmock/gmock.h>

#include <cmath>

#include "fake_executor.h"
#include "onnx_text.h"
#include "reduce/anonymize.h"
#include "reduce/shareable.h"

namespace biopsy {
namespace {

using namespace onnx_text;

using testing::ElementsAre;
using Predicate = std::function<bool(const Case&)>;

Predicate has(std::vector<std::string> ops) {
  return [ops = std::move(ops)](const Case& subject) {
    return std::ranges::all_of(
        ops, [&](const auto& op) { return std::ranges::contains(subject.graph.nodes, op, &Node::op); });
  };
}

Tensor first_input(const Case& subject) { return input_arrays(subject.graph, subject.values)[0].datum.tensor; }

struct Bench {
  Bench(const std::string& text, Predicate fails, const std::vector<double>& input = {})
      : executor(std::move(fails)), search(executor, Journal(), {}) {
    Case subject = {.graph = text_graph(text), .runner = FakeExecutor::runner()};
    const Value& first = subject.graph.values[subject.graph.main().inputs[0]];
    if (!input.empty()) {
      subject.values[first.key] = {.tensor = Tensor::of_numbers(first.type.dtype, first.type.nominal_shape(), input)};
    }
    EXPECT_TRUE(search.start_over({*moves::fed(subject, 0), CheckCommand{}}));
  }

  const Graph& graph() const { return search.best().graph; }
  std::vector<std::string> ops() const {
    std::vector<NodeId> nodes = graph().main().nodes;
    std::erase_if(nodes, [&](NodeId id) { return graph().is_constant(graph().nodes[id]); });
    return ops_of(graph(), nodes);
  }

  FakeExecutor executor;
  Search search;
};

constexpr const char* kChain =
    "g (float[4] x) => (float[4] y) { a = Sin(x) b = Cos(a) c = Elu(b) d = Abs(c) e = Neg(d) f = Exp(e) y = Tanh(f) }";

TEST(Moves, GuessGrowsAroundTheSuspectUntilItFails) {
  Bench bench(kChain, has({"Cos", "Elu"}));
  moves::guess(bench.search, {bench.graph().nodes[2].key});
  EXPECT_THAT(bench.ops(), ElementsAre("Cos", "Elu", "Abs"));
}

TEST(Moves, HalveStopsWhereNoHalfFails) {
  Bench bench(kChain, has({"Sin", "Abs"}));
  moves::halve(bench.search);
  EXPECT_THAT(bench.ops(), ElementsAre("Sin", "Cos", "Elu", "Abs"));
}

TEST(Moves, RemoveNodesFeedsWhatIsLeft) {
  Bench bench(kChain, has({"Sin", "Exp"}));
  moves::remove_nodes(bench.search);
  EXPECT_THAT(bench.ops(), ElementsAre("Sin", "Exp"));
  EXPECT_THAT(names_of(bench.graph(), bench.graph().main().inputs), ElementsAre("x", "e"));
}

TEST(Moves, BypassKeepsTheNodesConnected) {
  Bench bench(kChain, has({"Sin", "Tanh"}));
  moves::bypass(bench.search);
  EXPECT_THAT(bench.ops(), ElementsAre("Sin", "Tanh"));
  EXPECT_THAT(names_of(bench.graph(), bench.graph().nodes[1].inputs), ElementsAre("a"));
}

TEST(Moves, OpenRegionTakesTheGuiltyBranch) {
  Bench bench(R"(g (float[4] x, bool c) => (float[4] y) { y = If(c) <
      then_branch = t () => (float[4] a) { a = Sin(x) }, else_branch = e () => (float[4] b) { b = Elu(x) }> })",
              has({"Elu"}));
  EXPECT_TRUE(moves::open_region(bench.search));
  EXPECT_THAT(bench.ops(), ElementsAre("Elu"));
}

TEST(Moves, AssumeTypesLooksPastACustomOperator) {
  Bench bench("g (float[4] x) => (float[4] y) { a = local.Mystery(x) y = Elu(a) }", has({"Elu"}));
  EXPECT_TRUE(moves::assume_types(bench.search));
  EXPECT_EQ(to_string(bench.graph().values[value_named(bench.graph(), "a")].type), "float32[4]");
}

TEST(Moves, DropOutputsLeavesNoNodeUnused) {
  Bench bench("g (float[4] x) => (float[4] a, float[4] y) { a = Sin(x) y = Elu(a) }", has({"Elu"}));
  moves::drop_outputs(bench.search);
  EXPECT_THAT(names_of(bench.graph(), bench.graph().main().outputs), ElementsAre("y"));
}

TEST(Moves, ShrinkDimensionsKeepsTheSizeThatMatters) {
  const auto is_wide = [](const Case& subject) { return first_input(subject).shape[1] >= 16; };
  Bench bench("g (float[100,256] x) => (float[100,256] y) { y = Elu(x) }", is_wide);
  moves::shrink_dimensions(bench.search);
  EXPECT_THAT(first_input(bench.search.best()).shape, ElementsAre(2, 16));
}

TEST(Moves, LoopsGetFewerTripsAndSmallerValues) {
  const auto trips_of = [](const Case& subject) {
    return subject.graph.values[value_named(subject.graph, "trips")].data->integers()[0];
  };
  Bench bench(R"(g (float[999] x) => (float[999] y) <int64 trips = {50}> {
      y = Loop(trips, , x) <body = b (int64 i, bool go, float[999] s) => (bool more, float[999] t) {
        more = Identity(go) t = Elu(s) }> })",
              [&](const Case& subject) { return trips_of(subject) >= 2; });
  moves::lower_trip_counts(bench.search);
  moves::shrink_dimensions(bench.search);
  EXPECT_EQ(trips_of(bench.search.best()), 2);
  EXPECT_EQ(to_string(bench.graph().values[value_named(bench.graph(), "s")].type), "float32[2]");
}

std::vector<double> ramp(int count) {
  std::vector<double> numbers(count);
  for (int i = 0; i < count; ++i) numbers[i] = std::sin(i + 0.3);
  return numbers;
}

TEST(Moves, TwoNeededNumbersAreRoundedAndListed) {
  std::vector<double> input = ramp(256);
  input[200] = 77.1234;
  input[201] = -5.4321;
  const auto has_the_pair = [](const Case& subject) {
    const std::vector<double> x = first_input(subject).numbers();
    return std::ranges::adjacent_find(
               x, [](double a, double b) { return std::abs(a - 77.12) < 0.1 && std::abs(b + 5.43) < 0.1; }) != x.end();
  };
  Bench bench("g (float[256] x) => (float[256] y) { y = Elu(x) }", has_the_pair, input);
  const auto result = moves::anonymize(bench.search, OpaquePolicy::kRefuse);
  EXPECT_THAT(result->needed, ElementsAre());
  EXPECT_THAT(first_input(bench.search.best()).numbers(), ElementsAre(77.1F, -5.43F));
  EXPECT_THAT(moves::describe_numbers(bench.search.best(), result->derived),
              ElementsAre(testing::EndsWith("77.1 at [0], -5.43 at [1]")));
}

TEST(Moves, MoreThanSixteenNeededNumbersAreNotShared) {
  for (const int count : {16, 17}) {
    const auto is_near_the_original = [&](const Case& subject) {
      const auto is_near = [](double a, double b) { return std::abs(a - b) < 1e-3; };
      return std::ranges::equal(first_input(subject).numbers(), ramp(count), is_near);
    };
    const std::string type = "float[" + std::to_string(count) + "]";
    Bench bench("g (" + type + " x) => (" + type + " y) { y = Elu(x) }", is_near_the_original, ramp(count));
    EXPECT_EQ(moves::anonymize(bench.search, OpaquePolicy::kRefuse)->needed.size(), count == 16 ? 0 : 1);
  }
}

TEST(Moves, AShareableNumberIsSpecialOrDiffersFromTheOriginal) {
  const auto shared = [](DType dtype, double number, int digits) {
    return decode(dtype, *moves::shareable(dtype, encode(dtype, number), digits));
  };
  EXPECT_EQ(shared(DType::kFloat32, 0.123456, 2), 0.12F);
  EXPECT_EQ(shared(DType::kFloat32, 0.12, 2), 0.13F);
  EXPECT_EQ(shared(DType::kInt32, 1234, 6), 1235);
  for (const double special : {-0.0, 2.5, 0x1p-20, HUGE_VAL}) EXPECT_EQ(shared(DType::kFloat32, special, 1), special);
  for (const double special : {-0x1p31, 65535.0}) EXPECT_EQ(shared(DType::kInt32, special, 1), special);
}

}  // namespace
}  // namespace biopsy
