// What is derived from a graph, and how part of it is taken: `Dataflow`, roles and `cut`.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "graph/cut.h"
#include "graph/roles.h"
#include "onnx_text.h"

namespace biopsy::onnx_text {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

constexpr const char* kNested = R"(
  g (float[2] x, bool c) => (float[2] y) <float[2] w = {0.3, 0.7}, float[2] unused = {1, 2}> {
    a = Relu(x)
    b = If(c) <then_branch = outer () => (float[2] t) {
                 t = If(c) <then_branch = inner () => (float[2] u) { u = Mul(a, w) },
                            else_branch = other () => (float[2] v) { v = Neg(a) }>
               },
               else_branch = plain () => (float[2] e) { e = Abs(x) }>
    y = Tanh(b)
  })";

NodeId producer_of(const Dataflow& flow, const std::string& name) {
  return flow.producer(value_named(flow.graph(), name));
}

TEST(Dataflow, ANodeReadsWhatItsRegionsCaptureAtAnyDepth) {
  const Graph graph = text_graph(kNested);
  const Dataflow flow(graph);
  EXPECT_THAT(names_of(graph, flow.reads(producer_of(flow, "b"))), UnorderedElementsAre("c", "a", "w", "x"));
  EXPECT_THAT(names_of(graph, flow.captures(flow.owner(value_named(graph, "u")))), ElementsAre("a", "w"));
  EXPECT_EQ(flow.caller(flow.owner(value_named(graph, "u"))), producer_of(flow, "t"));
  EXPECT_THAT(flow.readers(value_named(graph, "unused")), IsEmpty());
  EXPECT_THAT(flow.entry_points(), ElementsAre(kMainRegion));
}

TEST(Dataflow, SortsNodesThatTheFileHasOutOfOrder) {
  const Graph graph = text_graph("g (float[2] x) => (float[2] y) { y = Add(a, b)  b = Neg(a)  a = Abs(x) }");
  EXPECT_THAT(ops_of(graph, Dataflow(graph).topological_order(kMainRegion)), ElementsAre("Abs", "Neg", "Add"));
}

TEST(Dataflow, ACycleLosesNoNode) {
  const Graph graph = text_graph("g (float[2] x) => (float[2] y) { y = Add(x, a)  a = Neg(y) }");
  EXPECT_THAT(ops_of(graph, Dataflow(graph).topological_order(kMainRegion)), UnorderedElementsAre("Add", "Neg"));
}

TEST(Dataflow, TellsConstantsFromShapesAndData) {
  const Graph graph = text_graph(R"(g (float[N] x) => (float[N] y) <int64[1] one = {1}> {
    folded = Neg(one)  size = Shape(x)  sum = Add(size, folded)  noise = RandomUniform<shape = [1]>()  y = Add(x, noise)
  })");
  const Dataflow flow(graph);
  EXPECT_EQ(flow.stage(value_named(graph, "folded")), Stage::kConstant);
  EXPECT_EQ(flow.stage(value_named(graph, "sum")), Stage::kShape);
  EXPECT_EQ(flow.stage(value_named(graph, "noise")), Stage::kData);
}

Use use_of(const std::string& text, const std::string& name) {
  const Graph graph = text_graph(text);
  return find_uses(Dataflow(graph))[value_named(graph, name)];
}

TEST(Roles, AKernelIsFoundThroughTheNodesThatMoveIt) {
  const Use use = use_of(R"(g (float[1,6] x, float16[2,6] w) => (float[1,2] y) {
    wide = Cast<to = 1>(w)  turned = Transpose(wide)  y = MatMul(x, turned)
  })",
                         "w");
  EXPECT_EQ(use.role, Role::kKernel);
  EXPECT_EQ(use.extent, 6);
}

TEST(Roles, TheSmallestTableBoundsAnIndex) {
  const Use use = use_of(R"(g (int64[1] i, float[9] large, float[4] small) => (float[1] y, float[1] z) {
    y = Gather(large, i)  z = Gather(small, i)
  })",
                         "i");
  EXPECT_EQ(use.role, Role::kIndex);
  EXPECT_EQ(use.extent, 4);
}

TEST(Roles, StructureIsFollowedThroughArithmeticAndIntoCalls) {
  const std::string text = R"(g (float[N] x) => (float[?] y) <int64[1] times = {3}> {
    size = Shape(x)  wanted = Mul(size, times)  y = local.Grow(x, wanted)
  }
  <domain: "local", opset_import: ["": 21]> Grow (data, to) => (grown) { grown = Expand(data, to) })";
  EXPECT_EQ(use_of(text, "times").role, Role::kStructure);
  EXPECT_FALSE(is_structural(use_of(text, "x")));
}

TEST(Roles, StructureEndsWhereTheNetworksNumbersBegin) {
  const std::string text = R"(g (float[2] x, float[2] table) => (float[1] y) <float[2] w = {0.3, 0.7}> {
    scores = Mul(x, w)  best = ArgMax(scores)  y = Gather(table, best)
  })";
  EXPECT_EQ(use_of(text, "best").role, Role::kIndex);
  EXPECT_EQ(use_of(text, "w").role, Role::kFactor);
}

TEST(Roles, AnEpsilonUnderARootIsPositive) {
  const std::string text = "g (float[2] x) => (float[2] y) <float tiny = {0.013}> { a = Add(x, tiny)  y = Sqrt(a) }";
  EXPECT_EQ(use_of(text, "tiny").role, Role::kPositive);
}

TEST(Roles, TheUseAsDataShowsBehindAUseAsStructure) {
  const Graph graph = text_graph(R"(g (int64[1] x) => (int64[1] y, int64[?] z) <int64[1] n = {3}> {
    y = Div(x, n)  z = Tile(x, n)
  })");
  const Dataflow flow(graph);
  EXPECT_EQ(find_uses(flow)[value_named(graph, "n")].role, Role::kStructure);
  EXPECT_EQ(find_data_uses(flow)[value_named(graph, "n")].role, Role::kNonZero);
}

TEST(Cut, WhatTheNodesReadFromOutsideBecomesAnInput) {
  const Graph graph = text_graph(R"(g (float[2] x) => (float[2] y) <float[2] v = {1, 2}, float[2] w = {3, 4}> {
    a = Mul(x, v)  b = Add(a, w)  c = Sub(b, x)  y = Neg(c)
  })");
  const Dataflow flow(graph);
  const Graph piece = cut(flow, {.nodes = {producer_of(flow, "c"), producer_of(flow, "b")}});
  EXPECT_THAT(ops_of(piece, piece.main().nodes), ElementsAre("Add", "Sub"));
  EXPECT_THAT(names_of(piece, piece.main().inputs), UnorderedElementsAre("a", "x"));
  EXPECT_THAT(names_of(piece, piece.main().locals), ElementsAre("w"));
  EXPECT_THAT(names_of(piece, piece.main().outputs), ElementsAre("c"));
  EXPECT_EQ(piece.values[value_named(piece, "c")].key, graph.values[value_named(graph, "c")].key);
}

TEST(Cut, ANodeBringsItsRegionsAndWhatTheyCapture) {
  const Graph graph = text_graph(kNested);
  const Dataflow flow(graph);
  const Graph piece = cut(flow, {.nodes = {producer_of(flow, "b")}});
  EXPECT_EQ(piece.regions.size(), 5);
  EXPECT_THAT(names_of(piece, piece.main().inputs), UnorderedElementsAre("c", "a", "x"));
  EXPECT_THAT(names_of(piece, piece.main().locals), ElementsAre("w"));
  EXPECT_EQ(cut(flow, {.nodes = {producer_of(flow, "y")}}).regions.size(), 1);
}

TEST(Cut, ABranchStandsAloneWithItsCapturesAsInputs) {
  const Graph graph = text_graph(kNested);
  const Dataflow flow(graph);
  const Graph piece = cut(flow, whole_region(graph, flow.owner(value_named(graph, "u"))));
  EXPECT_THAT(ops_of(piece, piece.main().nodes), ElementsAre("Mul"));
  EXPECT_THAT(names_of(piece, piece.required_inputs()), ElementsAre("a"));
}

}  // namespace
}  // namespace biopsy::onnx_text
