#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "anonymize/harmless.h"
#include "anonymize/search.h"
#include "base/hash.h"
#include "formats/load.h"
#include "graph/generate.h"
#include "oracle/messages.h"

namespace biopsy {
namespace {

TEST(Policies, EveryTextFieldOfEveryFormatHasOne) {
  for (const Format* format : all_formats()) {
    EXPECT_GT(format->field_policies().size(), 10) << format->name();
    for (const auto& [field, policy] : format->field_policies()) EXPECT_TRUE(policy) << format->name() << " " << field;
  }
}

TEST(Harmless, TheScalarsOfFusionsAreWellKnown) {
  for (const double number :
       {0.5, -10000.0, 1e-12, 1.4142135, 0.7978845608, 0.044715, 1 / std::sqrt(96), 1.0 / 255, -3.4028235e38}) {
    EXPECT_TRUE(is_well_known(static_cast<float>(number), DType::kFloat32)) << number;
  }
}

TEST(Harmless, LearnedScalarsAlmostNeverAre) {
  Random random(1);
  int kept = 0;
  for (int i = 0; i < 100000; ++i)
    kept += is_well_known(static_cast<float>(random.uniform(-3, 3)), DType::kFloat32) ? 1 : 0;
  EXPECT_LT(kept, 100);
}

TEST(ByteSearch, FindsAnyCopiedRunAtAnyOffset) {
  const Bytes secret = random_tensor(DType::kUint8, {50000}, {0, 255}, 1).bytes;
  ByteSearch search;
  search.add_blocks(secret, 7);
  Random random(1);
  for (int i = 0; i < 8; ++i) {
    const Bytes before = random_tensor(DType::kUint8, {(1 << 20) - 2000 + i}, {0, 255}, 2).bytes;
    const Bytes run = secret.slice(random.below(40000), 2 * ByteSearch::kBlockSize);
    EXPECT_THAT(search.find(Bytes::concat({before, run})), testing::SizeIs(1));
    EXPECT_THAT(search.find(before), testing::IsEmpty());
  }
}

TEST(ByteSearch, TheIndexForLargeHaystacksMissesNothing) {
  const Bytes secret = random_tensor(DType::kUint8, {50000}, {0, 255}, 1).bytes;
  ByteSearch search(secret.size(), secret.size());
  search.add_blocks(secret, 7);
  search.add_needle("password", 8);
  Random random(1);
  for (int i = 0; i < 16; ++i) {
    // Around the start of a haystack, and around the border between two tasks.
    const Bytes before = random_tensor(DType::kUint8, {i < 8 ? i : (1 << 20) - 15 + i}, {0, 255}, 2).bytes;
    for (const Bytes& run : {secret.slice(random.below(40000), 2 * ByteSearch::kBlockSize),
                             secret.slice(0, ByteSearch::kBlockSize), Bytes(std::string("password"))}) {
      EXPECT_THAT(search.find(Bytes::concat({before, run})), testing::SizeIs(1)) << i << " " << run.size();
    }
    EXPECT_THAT(search.find(before), testing::IsEmpty());
  }
}

TEST(Messages, ASignatureSurvivesRenamingButNotAnotherError) {
  const MessageMask mask({.values = {{.name = "hidden"}}, .nodes = {{.name = "/block/Conv"}}});
  const std::string before =
      mask.apply("/src/conv.cc:41 Node (/block/Conv) input hidden of shape {1,64} isn't 'a_tmp'");
  EXPECT_EQ(before, mask.apply("/src/conv.cc:41 Node (N__0) input X__3 of shape {2} isn't 'X__3_tmp'"));
  EXPECT_NE(before, mask.apply("/src/pool.cc:41 Node (N__0) input X__3 of shape {2} isn't 'X__3_tmp'"));
}

TEST(Messages, PathsLoseTheirFolders) {
  EXPECT_EQ(without_folders("in '/home/ann/x.onnx' (/src/a.cc:3), 1/2"), "in 'x.onnx' (a.cc:3), 1/2");
}

}  // namespace
}  // namespace biopsy
