// The search against fake checks, with no runtime and no real format.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>

#include "base/error.h"
#include "base/hash.h"
#include "commands/preflight.h"
#include "explain/cure.h"
#include "fake_executor.h"
#include "find/controls.h"
#include "reduce/anonymize.h"
#include "reduce/moves.h"

namespace biopsy {
namespace {

class FakeFormat final : public Format {
 public:
  std::string_view name() const override { return "fake"; }
  std::string_view extension() const override { return ".fake"; }
  bool recognises(const Bytes& /*file*/) const override { return false; }
  Graph read(const Path& /*path*/, const Bytes& /*file*/) const override { return {}; }
  void write(const Graph& /*graph*/, const Path& /*path*/) const override {}
  Facts facts(const Graph& /*graph*/, const Node& node) const override {
    return {.operands = std::vector<Use>(node.inputs.size())};
  }
  AttributeRole attribute_role(const Graph& /*graph*/, const Node& /*node*/,
                               const Attribute& /*attribute*/) const override {
    return AttributeRole::kKeep;
  }
  Properties properties(const Graph& /*graph*/) const override { return {}; }
  void for_each_text(const Graph& /*graph*/, const std::function<void(const Text&)>& /*visit*/) const override {}
  std::vector<std::pair<std::string, std::optional<FieldPolicy>>> field_policies() const override { return {}; }
};

constexpr int kNodes = 420;
// The search below leaves out shrinking the dimensions, which takes one check here, and the three verifications.
constexpr uint64_t kClosingChecks = 4;

/// A chain of nodes with a skip connection every seven, and culprits at the given places.
Graph residual_network(const std::vector<int>& culprits) {
  static const FakeFormat format;
  Graph graph = {.format = &format, .regions = {Region{}}};
  const auto add_value = [&] {
    return graph.add(Value{fmt::format("v{}", graph.values.size()), Type::tensor(DType::kFloat32, {2})});
  };
  graph.main().inputs = {add_value()};
  for (int i = 0; i < kNodes; ++i) {
    Node node = {.op = std::ranges::contains(culprits, i) ? "Culprit" : "Filler",
                 .inputs = {i},
                 .outputs = {add_value()},
                 .index = i};
    if (i % 7 == 6) node.inputs.push_back(i - 6);
    graph.main().nodes.push_back(graph.add(std::move(node)));
  }
  graph.main().outputs = {kNodes};
  return graph;
}

size_t count_culprits(const Case& subject) { return std::ranges::count(subject.graph.nodes, "Culprit", &Node::op); }

Case network_case(const std::vector<int>& culprits) {
  const Graph graph = residual_network(culprits);
  const Recording inputs = {{graph.values[0].key, {.tensor = Tensor::filled(DType::kFloat32, {2}, 1)}}};
  // A file in scratch space is neither written nor copied, and the fake never opens it.
  return {graph, inputs, FakeExecutor::runner(), ".biopsy-fake/unused"};
}

/// As `repro` starts.
bool start(Search& search, const Case& whole) {
  ReduceReport report;
  Witnesses none(search.executor(), whole.runner, whole.graph, {}, 1);
  const auto found = aim_at_failure(search, {{{.runner = whole.runner}, CheckCommand{}}, {whole}, none}, {}, report);
  return found && !accept_as_rewritten(search, *found);
}

struct Reduced {
  std::vector<int> nodes;
  uint64_t checks = 0;
  bool operator==(const Reduced&) const = default;
};

Reduced reduce_network(const std::vector<int>& culprits, size_t jobs = 1) {
  FakeExecutor executor([&](const Case& subject) { return count_culprits(subject) >= culprits.size(); });
  Search search(executor, Journal(), {.jobs = jobs});
  EXPECT_TRUE(start(search, network_case(culprits)));
  control_command(search);
  moves::reduce_structure(search, {});
  EXPECT_TRUE(moves::anonymize(search, OpaquePolicy::kRefuse).has_value());
  control_command_again(search);
  Reduced result = {.checks = search.checks() + kClosingChecks};
  for (const Node& node : search.best().graph.nodes) result.nodes.push_back(node.index);
  return result;
}

void expect_found_within(const std::vector<int>& culprits, uint64_t most_checks) {
  const Reduced result = reduce_network(culprits);
  EXPECT_EQ(result.nodes, culprits);
  EXPECT_LE(result.checks, most_checks) << testing::PrintToString(culprits);
}

int place(Random& random, int bound) { return static_cast<int>(random.below(bound)); }

/// `fails` gets the number of the run, and whether the optimiser "guilty" is on.
Cause cause_of_flaky_failure(const std::function<bool(int, bool)>& fails) {
  int runs = 0;
  FakeExecutor executor(
      [&](const Case& subject) { return fails(runs++, !subject.runner.to_string().contains("guilty")); });
  Search search(executor, Journal(), {});
  search.expect_failure_rate(0.5);
  return find_cause(search, {network_case({0}), CheckCommand{}}, {.optimizers = {"first", "guilty", "last"}});
}

TEST(Cure, OfAFlakyFailureIsFoundButNotCreditedToARaceThatHasGoneQuiet) {
  EXPECT_EQ(cause_of_flaky_failure([](int run, bool is_on) { return is_on && run % 2 == 0; }).optimizers,
            Names{"guilty"});
  EXPECT_EQ(cause_of_flaky_failure([](int /*run*/, bool /*is_on*/) { return false; }).optimizers, Names{});
}

TEST(Search, FindsOneCulpritWhereverItSits) {
  Random random(1);
  for (int i = 0; i < 40; ++i) expect_found_within({place(random, kNodes)}, 30);
  for (const int edge : {0, kNodes / 2 - 1, kNodes / 2, kNodes - 1}) expect_found_within({edge}, 30);
}

TEST(Search, FindsAChainOfThreeWhereverItSits) {
  Random random(2);
  for (int i = 0; i < 40; ++i) {
    const int first = i == 0 ? kNodes / 2 - 1 : place(random, kNodes - 2);
    expect_found_within({first, first + 1, first + 2}, 50);
  }
}

TEST(Search, FindsTwoCulpritsHoweverFarApart) {
  Random random(3);
  for (int i = 0; i < 40; ++i) {
    const int first = place(random, kNodes - 1);
    expect_found_within({first, first + 1 + place(random, kNodes - 1 - first)}, 80);
  }
}

TEST(Search, TheNumberOfJobsChangesNeitherResultNorCount) {
  for (const size_t jobs : {2, 5})
    EXPECT_EQ(reduce_network({17, 230, 231, 400}, jobs), reduce_network({17, 230, 231, 400}));
  Random random(4);
  for (size_t jobs = 2; jobs < 10; ++jobs) {
    const std::vector<int> culprits = {place(random, kNodes / 2), kNodes / 2 + place(random, kNodes / 2)};
    EXPECT_EQ(reduce_network(culprits, jobs), reduce_network(culprits)) << jobs;
  }
}

TEST(Search, AnErrorInACheckThatOneJobWouldNotMakeDoesNotCount) {
  FakeExecutor executor([](const Case& subject) {
    if (count_culprits(subject) == 0) fail("the disk is full.");
    return true;
  });
  Search search(executor, Journal(), {.jobs = 4});
  ASSERT_TRUE(start(search, network_case({0})));
  moves::halve(search);
  EXPECT_EQ(search.best().graph.node_count(), 1);
  EXPECT_THROW(search.accepts(network_case({})), Error);
}

TEST(Search, SeveralJobsGoOnFromCasesThatAreYetToBeAccepted) {
  std::atomic<bool> has_counted = true;
  std::atomic<uint64_t> rounds = 0;
  FakeExecutor executor([&](const Case& subject) {
    if (has_counted.exchange(false)) ++rounds;
    return count_culprits(subject) > 0;
  });
  Search search(executor, Journal(), {.jobs = 4, .progress = [&](const Progress& /*now*/) { has_counted = true; }});
  ASSERT_TRUE(start(search, network_case({0})));
  const uint64_t before = search.checks();
  rounds = 0;
  moves::halve(search);  // Each first half is accepted.
  EXPECT_EQ(search.best().graph.node_count(), 1);
  EXPECT_EQ(search.checks() - before, 9);
  EXPECT_LE(rounds, 5);
}

TEST(Search, FourJobsTakeOverTwoStepsOfASweepInARound) {
  std::atomic<bool> has_counted = true;
  std::atomic<uint64_t> rounds = 0;
  uint64_t rounds_of_sweeps = 0;
  uint64_t steps = 0;
  FakeExecutor executor([&](const Case& subject) {
    if (has_counted.exchange(false)) ++rounds;
    return count_culprits(subject) == 2;
  });
  Random random(5);
  for (int i = 0; i < 10; ++i) {
    Search search(executor, Journal(), {.jobs = 4, .progress = [&](const Progress& /*now*/) { has_counted = true; }});
    ASSERT_TRUE(start(search, network_case({place(random, kNodes / 2), kNodes / 2 + place(random, kNodes / 2)})));
    const uint64_t before = search.checks();
    rounds = 0;
    moves::remove_nodes(search);
    steps += search.checks() - before;
    rounds_of_sweeps += rounds;
  }
  EXPECT_GT(steps, 2 * rounds_of_sweeps);
}

TEST(Search, GoesBackFromACaseThatWasAcceptedByMistake) {
  for (int stray = 4; stray < 12; ++stray) {
    int calls = 0;
    FakeExecutor executor([&](const Case& subject) { return ++calls == stray || count_culprits(subject) > 0; });
    Search search(executor, Journal(), {});
    ASSERT_TRUE(start(search, network_case({400})));
    moves::reduce_structure(search, {});
    search.recover();
    moves::reduce_structure(search, {});
    EXPECT_EQ(search.best().graph.node_count(), 1) << stray;
    EXPECT_EQ(count_culprits(search.best()), 1) << stray;
  }
}

TEST(Search, StopsAtItsBudgetWithACaseThatFails) {
  FakeExecutor executor([](const Case& subject) { return count_culprits(subject) > 0; });
  Search search(executor, Journal(), {});
  search.limit_checks(7);
  ASSERT_TRUE(start(search, network_case({400})));
  EXPECT_THROW(moves::reduce_structure(search, {}), OutOfBudget);
  EXPECT_EQ(search.checks(), 7);
  EXPECT_EQ(count_culprits(search.best()), 1);
}

TEST(Journal, ForgetsJudgementsFromOtherConditionsAndKeepsItsOwn) {
  const ScratchFolder folder;
  const Path file = folder.path() / "journal";
  Journal(file, 1, 10).add(7, {.remark = "first"});
  EXPECT_FALSE(Journal(file, 1, 11).find(7));
  EXPECT_EQ(Journal(file, 1, 10).find(7)->remark, "first");
  EXPECT_THROW(Journal(file, 2, 10), Error);
}

}  // namespace
}  // namespace biopsy
