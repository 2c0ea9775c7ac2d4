// The vectorised loops against plain ones, on tensors of several blocks.
#include <gtest/gtest.h>

#include <cmath>

#include "base/file.h"
#include "base/hash.h"
#include "base/scratch.h"
#include "formats/numpy/value_file.h"
#include "graph/statistics.h"
#include "oracle/difference.h"
#include "oracle/noise.h"

namespace biopsy {
namespace {

constexpr size_t kManyNumbers = 3 * kBlockOfNumbers + 5;

Datum datum_of_numbers(DType dtype, const std::vector<double>& numbers) {
  return {.tensor = Tensor::of_numbers(dtype, {std::ssize(numbers)}, numbers)};
}

std::vector<double> with_oddities(std::vector<double> numbers, Random& random, uint64_t count) {
  constexpr std::array kOddities = {0.0, -0.0, HUGE_VAL, -HUGE_VAL, double{NAN}, -1e4, 7.0};
  for (; count > 0; --count) numbers[random.below(numbers.size())] = kOddities.at(random.below(kOddities.size()));
  return numbers;
}

Difference one_by_one(const std::vector<double>& got, const std::vector<double>& wanted, const Tolerance& tolerance) {
  Difference result;
  for (size_t i = 0; i < got.size(); ++i) {
    bool is_wrong = got[i] != wanted[i] && !(std::isnan(got[i]) && std::isnan(wanted[i]));
    if (std::isfinite(got[i]) && std::isfinite(wanted[i])) {
      const double error = std::abs(got[i] - wanted[i]);
      is_wrong = error > tolerance.atol + (*tolerance.noise)[i] + tolerance.rtol * std::abs(wanted[i]);
      result.largest_error = std::max(result.largest_error, error);
      result.signed_zeros += error == 0 && std::signbit(got[i]) != std::signbit(wanted[i]) ? 1 : 0;
      result.energies.add(got[i], wanted[i]);
    }
    result.actual.nans += std::isnan(got[i]) ? 1 : 0;
    result.wrong += is_wrong ? 1 : 0;
    if (is_wrong && result.first_wrong.size() < 6) result.first_wrong.push_back(i);
  }
  return result;
}

TEST(Numbers, ADifferenceIsThatOfEachElement) {
  Random random(1);
  for (int round = 0; round < 30; ++round) {
    const DType dtype = std::array{DType::kFloat32, DType::kFloat16, DType::kFloat64}.at(round % 3);
    std::vector<double> wanted(kManyNumbers);
    std::vector<double> got(kManyNumbers);
    std::vector<float> noise(kManyNumbers);
    for (size_t i = 0; i < kManyNumbers; ++i) {
      wanted[i] = random.below(50) == 0 ? 0 : random.uniform(-2, 2);
      got[i] = wanted[i] * (1 + random.uniform(0, round % 2 == 0 ? 1e-3 : 1.02e-2));
      noise[i] = static_cast<float>(random.uniform(0, 1e-4));
    }
    const Datum actual = datum_of_numbers(dtype, with_oddities(got, random, round * round / 4));
    const Datum expected = datum_of_numbers(dtype, with_oddities(wanted, random, round / 4));
    const Tolerance tolerance = {
        .rtol = 1e-2, .atol = 1e-6, .noise = std::make_shared<const std::vector<float>>(noise)};

    const Difference found = difference(actual, expected, tolerance);
    const Difference plain = one_by_one(actual.tensor.numbers(), expected.tensor.numbers(), tolerance);
    EXPECT_EQ(found.count, kManyNumbers);
    EXPECT_EQ(found.wrong, plain.wrong);
    EXPECT_EQ(found.first_wrong, plain.first_wrong);
    EXPECT_EQ(found.signed_zeros, plain.signed_zeros);
    EXPECT_EQ(found.actual.nans, plain.actual.nans);
    EXPECT_EQ(found.largest_error, plain.largest_error);
    EXPECT_NEAR(found.energies.noise_ratio(), plain.energies.noise_ratio(), 1e-9 * plain.energies.noise_ratio());
  }
}

TEST(Numbers, TheTypicalChangeOfALargeTensorFollowsNoColumn) {
  constexpr size_t kCount = 1 << 19;
  for (const size_t width : {16, 17}) {
    std::vector<double> shaken(kCount);
    for (size_t i = 0; i < kCount; ++i) shaken[i] = i % width == 0 ? 100 : 1;
    const std::array runs = {datum_of_numbers(DType::kFloat32, shaken)};
    const Tolerance tolerance = with_noise({}, datum_of_numbers(DType::kFloat32, std::vector<double>(kCount)), runs);
    EXPECT_EQ(tolerance.noise->at(1), 4 * (1 + 1));
  }
}

TEST(Numbers, StatisticsJoinTheirBlocks) {
  std::vector<double> numbers(kManyNumbers);
  std::ranges::iota(numbers, 0);
  numbers.insert(numbers.begin() + 9000, {NAN, -HUGE_VAL});
  const Statistics figures = statistics(datum_of_numbers(DType::kFloat32, numbers).tensor);
  EXPECT_EQ(std::tuple(figures.nans, figures.negative_infinities, figures.zeros), std::tuple(1, 1, 1));
  EXPECT_EQ(std::pair(figures.low, figures.high), std::pair(0.0, kManyNumbers - 1.0));
  EXPECT_NEAR(figures.mean, (kManyNumbers - 1) / 2.0, 1e-6);
  EXPECT_NEAR(figures.spread, std::sqrt((kManyNumbers * kManyNumbers - 1) / 12.0), 1e-6);
  EXPECT_EQ(statistics(Tensor::filled(DType::kFloat64, {kManyNumbers}, 0.1)).spread, 0);
}

TEST(Numbers, AJournalKnowsAValueInEitherKindOfFile) {
  const Datum scalar = {.tensor = Tensor::filled(DType::kBfloat16, {}, 3)};
  const Arrays arrays = {{"a", datum_of_numbers(DType::kFloat32, {1, 2, 3})},
                         {"empty", datum_of_numbers(DType::kInt64, {})},
                         {"text", {.tensor = Tensor::of_strings({2}, {"", "ä"})}},
                         {"list", {.kind = Datum::Kind::kSequence, .items = {scalar, scalar}}}};
  const ScratchFolder folder;
  write_npz(folder.path() / "npz", arrays);
  write_value_file(folder.path() / "values", arrays);
  const Arrays zipped = read_npz(open_file(folder.path() / "npz"));
  const Arrays plain = read_value_file(open_file(folder.path() / "values"));
  ASSERT_EQ(plain.size(), arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    EXPECT_EQ(plain[i].name, arrays[i].name);
    EXPECT_EQ(difference(plain[i].datum, arrays[i].datum, {}).wrong, 0);
    EXPECT_EQ(fingerprint(plain[i].datum), fingerprint(zipped[i].datum));
  }
}

}  // namespace
}  // namespace biopsy
