// The searches over optimisers and releases, against tables.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "explain/releases.h"
#include "find/recurrence.h"
#include "onnx_text.h"

namespace biopsy {
namespace {

using onnx_text::text_graph;
using testing::ElementsAre;
using Result = Releases::Tried::Result;

Names numbered(const std::string& prefix, int count) {
  Names names;
  names.reserve(count);
  for (int i = 0; i < count; ++i) names.push_back(prefix + std::to_string(i));
  return names;
}

TEST(Optimizers, OneOf128IsFoundInTenChecksWhereverItStands) {
  for (const std::string& guilty : numbered("o", 128)) {
    std::set<Names> asked;
    const auto cures = [&](const Names& off) {
      asked.insert(off);
      return std::ranges::contains(off, guilty);
    };
    EXPECT_THAT(smallest_cures(numbered("o", 128), cures), ElementsAre(Names{guilty}));
    EXPECT_LE(asked.size(), 10);
  }
}

TEST(Optimizers, EitherOfTwoIsAnAlternativeAndBothOfTwoAreOneSet) {
  const auto has = [](const Names& off, const char* name) { return std::ranges::contains(off, name); };
  const Names all = numbered("o", 50);
  EXPECT_THAT(smallest_cures(all, [&](const Names& off) { return has(off, "o7") || has(off, "o31"); }),
              ElementsAre(Names{"o7"}, Names{"o31"}));
  EXPECT_THAT(smallest_cures(all, [&](const Names& off) { return has(off, "o7") && has(off, "o31"); }),
              ElementsAre(Names{"o7", "o31"}));
  EXPECT_THAT(
      smallest_cures(all, [&](const Names& off) { return (has(off, "o1") && has(off, "o2")) || has(off, "o40"); }),
      ElementsAre(Names{"o40"}));
  EXPECT_THAT(smallest_cures(all, [](const Names& /*off*/) { return false; }), ElementsAre());
}

/// A letter for each of the releases 1.0, 1.1 and so on: Fails, Passes, does not Load, Not installed, or Here.
Releases bisect_table(const std::string& table) {
  const auto try_release = [&](const std::string& version) {
    const char letter = table.at(std::stoul(version.substr(2)));
    return Releases::Tried{version, static_cast<Result>(std::string_view("FPNL").find(letter))};
  };
  return bisect_releases("1." + std::to_string(table.find('H')), numbered("1.", std::ssize(table)), try_release);
}

TEST(Releases, BothEndsOfEveryStretchAreFound) {
  constexpr int kReleases = 24;
  constexpr int kInstalled = 15;
  for (int start = 0; start <= kInstalled; ++start) {
    for (int end = kInstalled + 1; end <= kReleases; ++end) {
      std::string table = std::string(start, 'P') + std::string(end - start, 'F') + std::string(kReleases - end, 'P');
      table[kInstalled] = 'H';
      const Releases found = bisect_table(table);
      EXPECT_EQ(found.first_bad.value_or("1.0"), "1." + std::to_string(start));
      EXPECT_EQ(found.first_bad.has_value(), start > 0);
      EXPECT_EQ(found.first_fixed.value_or("1.24"), "1." + std::to_string(end));
      EXPECT_LE(found.tried.size() - 1, 9);
    }
  }
}

TEST(Releases, OneThatIsSkippedIsNeitherGoodNorBad) {
  EXPECT_EQ(bisect_table("LLLLLLLLFFFFH").first_bad, std::nullopt);
  EXPECT_EQ(bisect_table("LLLLLLPPFFFFH").first_bad, "1.8");
  EXPECT_EQ(bisect_table("PPFFFLFFFFFH").first_bad, "1.2");
  EXPECT_EQ(bisect_table("NFFFFFH").first_bad, std::nullopt);
  EXPECT_EQ(bisect_table("HFFNPPN").first_fixed, "1.4");
  EXPECT_EQ(bisect_table("HFFFLL").first_fixed, std::nullopt);
}

TEST(Pattern, IsFoundOnlyWhereTheNodesFeedEachOtherAlike) {
  const Graph reduced = text_graph("g (float[2] x) => (float[2] y) { t = Elu(x) y = Sub(x, t) }");
  const Graph model = text_graph(R"(g (float[2] x) => (float[2] y) {
      a = Elu(x) b = Sub(x, a) c = Elu(b) d = Sub(c, x) e = Relu(d) f = Sub(x, e) y = Sub(f, c) })");
  const auto key = [&](int node) { return model.nodes[node].key; };
  EXPECT_THAT(Pattern::of(reduced).places_in(Dataflow(model)),
              ElementsAre(ElementsAre(key(1), key(0)), ElementsAre(key(6), key(2))));
  const Graph apart = text_graph("g (float[2] x) => (float[2] y, float[2] z) { y = Elu(x) z = Relu(x) }");
  EXPECT_THAT(Pattern::of(apart).places_in(Dataflow(model)), ElementsAre());
}

}  // namespace
}  // namespace biopsy
