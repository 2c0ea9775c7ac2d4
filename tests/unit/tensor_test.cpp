#include "graph/tensor.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "base/error.h"
#include "formats/numpy/npy.h"
#include "graph/generate.h"
#include "graph/statistics.h"

namespace biopsy {
namespace {

using enum DType;
using testing::ElementsAre;

TEST(DType, KnownBitPatternsDecode) {
  EXPECT_EQ(decode(kFloat16, 0x3c00), 1);
  EXPECT_EQ(decode(kFloat16, 0x0001), 0x1p-24);
  EXPECT_EQ(decode(kBfloat16, 0xc040), -3);
  EXPECT_EQ(range_of(kFloat8E4M3FN).high, 448);
  EXPECT_EQ(range_of(kFloat8E4M3FNUZ).high, 240);
  EXPECT_EQ(range_of(kFloat8E5M2).high, 57344);
  EXPECT_EQ(range_of(kFloat4E2M1).high, 6);
  EXPECT_EQ(decode(kInt4, 0x8), -8);
  EXPECT_TRUE(std::isnan(decode(kFloat8E5M2FNUZ, 0x80)));
}

TEST(DType, EveryNarrowNumberSurvivesEncoding) {
  for (const DType dtype : {kInt2, kInt4, kUint4, kInt8, kInt16, kFloat4E2M1, kFloat8E4M3FN, kFloat8E4M3FNUZ,
                            kFloat8E5M2, kFloat8E5M2FNUZ, kFloat8E8M0, kFloat16, kBfloat16}) {
    for (uint64_t bits = 0; bits >> bit_width(dtype) == 0; ++bits) {
      const double number = decode(dtype, bits);
      if (std::isnan(number) || number == 0) continue;
      ASSERT_EQ(encode(dtype, number), bits) << name_of(dtype) << " " << number;
    }
  }
}

TEST(Tensor, NarrowElementsArePackedFromTheLowBits) {
  EXPECT_EQ(Tensor::of_integers(kInt4, {3}, std::vector<int64_t>{1, -1, 2}).bytes.to_string(), "\xf1\x02");
}

TEST(Tensor, ACornerKeepsTheLeadingIndices) {
  const Tensor whole =
      Tensor::of_integers(kInt4, {2, 2, 3}, std::vector<int64_t>{0, 1, 2, 3, 4, 5, -1, -2, -3, -4, -5, -6});
  EXPECT_THAT(leading_corner(whole, {2, 1, 2}).integers(), ElementsAre(0, 1, -1, -2));
}

TEST(Generate, FillsItsRangeAndNoMore) {
  for (const DType dtype :
       {kInt2, kInt4, kInt8, kInt32, kInt64, kFloat16, kBfloat16, kFloat32, kFloat64, kFloat8E4M3FN}) {
    const Statistics figures = statistics(random_tensor(dtype, {20000}, {-2, 1}, 7));
    EXPECT_TRUE(figures.finite());
    EXPECT_THAT(figures.low, testing::AllOf(testing::Ge(-2), testing::Le(-1.98))) << name_of(dtype);
    EXPECT_THAT(figures.high, testing::AllOf(testing::Ge(0.98), testing::Le(1))) << name_of(dtype);
    EXPECT_NEAR(figures.mean, -0.5, 0.05) << name_of(dtype);
  }
}

TEST(Generate, GivesTheSameBytesHoweverTheyAreRead) {
  for (const DType dtype : {kUint4, kInt32, kFloat16, kFloat32}) {
    const Bytes bytes = random_tensor(dtype, {30000}, {0, 9}, 1).bytes;
    std::string pieces;
    for (uint64_t at = 0; at < bytes.size(); at += 1237) pieces += bytes.slice(at, bytes.size() - at).head(1237);
    EXPECT_EQ(pieces, bytes.to_string());
    EXPECT_NE(pieces, random_tensor(dtype, {30000}, {0, 9}, 2).bytes.to_string());
  }
}

TEST(Npy, EveryTruncationIsAnError) {
  const std::string file = write_npy(Tensor::of_strings({2}, {"größe", "x"})).to_string();
  EXPECT_THAT(*read_npy(Bytes(file)).strings, ElementsAre("größe", "x"));
  for (size_t size = 0; size < file.size(); ++size) EXPECT_THROW(read_npy(Bytes(file.substr(0, size))), Error);
}

}  // namespace
}  // namespace biopsy
