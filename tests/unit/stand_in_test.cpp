// The numbers that take the place of constants and activations.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "anonymize/activations.h"
#include "anonymize/harmless.h"
#include "anonymize/weights.h"
#include "graph/statistics.h"
#include "onnx_text.h"

namespace biopsy::onnx_text {
namespace {

Statistics stand_in_for(std::vector<double> numbers, Outliers outliers) {
  Renamer renamer(NamingMethod::kTag, 0);
  const Tensor real = Tensor::of_numbers(DType::kFloat32, {std::ssize(numbers)}, numbers);
  return statistics(stand_in_activation(real, {}, outliers, 1, renamer));
}

TEST(StandIn, OrdinaryActivationsGetNoExtremes) {
  for (const Outliers outliers : {Outliers::kNone, Outliers::kLarge, Outliers::kReal}) {
    const Statistics result = stand_in_for({0, 0.3, 0, 1.7, 2.1, 0, 0, 0.9, 0, 0, 1.2, 0.4, 0, 0, 0.1, 3}, outliers);
    EXPECT_LE(std::max(result.high, -result.low), 4);
    EXPECT_EQ(result.zeros > 0, outliers != Outliers::kNone);
  }
}

TEST(StandIn, AnExtremeStaysOnItsSideAndNearItsSize) {
  const Statistics result = stand_in_for({0.3, -3e20, 0.5}, Outliers::kLarge);
  EXPECT_THAT(-result.low, testing::AllOf(testing::Gt(3.1e20), testing::Lt(16 * 3e20)));
  EXPECT_LE(result.high, 1);
}

TEST(StandIn, AnInfinityKeepsItsSign) {
  const Statistics result = stand_in_for({0.3, -HUGE_VAL, 0.5}, Outliers::kNone);
  EXPECT_EQ(result.infinities, 1);
  EXPECT_EQ(result.negative_infinities, 1);
}

TEST(StandIn, EqualConstantsStayEqualAndOthersDiffer) {
  Graph graph = text_graph(R"(g (float[1,2,1] x) => (float[1,2,1] y)
    <float[2] gain = {0.37, 0.81}, float[2] bias = {0.37, 0.81}, float[2] mean = {0.37, 0.82}, float[2] var = {0.37, 0.81}>
    { y = BatchNormalization(x, gain, bias, mean, var) })");
  Renamer renamer(NamingMethod::kTag, 0);
  replace_data(graph, {}, renamer);
  const auto numbers = [&](const char* name) { return graph.values[value_named(graph, name)].data->numbers(); };
  EXPECT_EQ(numbers("gain"), numbers("bias"));
  EXPECT_EQ(numbers("gain"), numbers("var"));
  EXPECT_NE(numbers("bias"), numbers("mean"));
  EXPECT_THAT(numbers("var"), testing::Each(testing::AllOf(testing::Gt(0), testing::Ne(0.37F), testing::Ne(0.81F))));
}

bool is_regular(Shape shape, const std::vector<double>& numbers) {
  return is_regular_mask(Tensor::of_numbers(DType::kFloat32, std::move(shape), numbers));
}

TEST(Harmless, AMaskNeedsAShortRule) {
  EXPECT_TRUE(is_regular({3, 3}, {0, -1e9, -1e9, 0, 0, -1e9, 0, 0, 0}));
  EXPECT_TRUE(is_regular({3, 4}, {1, 1, 0, 0, 0, 1, 1, 0, 0, 0, 1, 1}));
  EXPECT_TRUE(is_regular({2, 2, 2}, {1, 0, 1, 1, 1, 0, 1, 1}));
  EXPECT_FALSE(is_regular({2, 2, 2}, {1, 0, 1, 1, 1, 1, 0, 1}));
  EXPECT_FALSE(is_regular({6}, {1, 0, 1, 1, 0, 1}));
  EXPECT_FALSE(is_regular({2, 2}, {0.37, 0, 0.37, 0.37}));
}

}  // namespace
}  // namespace biopsy::onnx_text
