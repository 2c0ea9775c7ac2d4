#include "biopsy/shader.h"

#include <gmock/gmock.h>

namespace biopsy {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string with_suffix(const std::string& name) { return name + "_r"; }

std::string renamed(const std::string& source) { return rename({source, {"k"}, {"w"}, {"sh"}}, with_suffix).source; }

TEST(Shader, RewritesBlocksAsTheDelegateDoes) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"k + $k$;", "k + $k_r$;"},
      {"$k.xy$", "$k_r.xy$"},
      {"$k[ i + 1 ].x$", "$k_r[ i + 1 ].x$"},
      {"$k[]$", "$k_r$"},
      {"$w[a, b ,c]$", "$w_r[a, b ,c]$"},
      {"$ w[a,, ,b] $", "$w_r[a,b]$"},
      {"$w[k]=  v + k $", "$w_r[k] = v + k$"},
      {"$w[i] = $", "$w_r[i]$"},
      {"$other[ 1 ]=2$", "$other[ 1 ]=2$"},
      {"$sh[i] = 0$", "$sh[i] = 0$"},
      {"$w[i] =\n a == b$", "$w_r[i] = a == b$"},
  };
  for (const auto& [source, expected] : cases) EXPECT_EQ(renamed(source), expected);
}

TEST(Shader, KeepsUnknownAndBuiltInNames) {
  for (const char* source : {"$workload_x$", "$sh$", "$kk.x$", "$inplace_update:k$", "$input_data_0[i] += 1$"}) {
    EXPECT_EQ(renamed(source), source);
  }
  const Shader declared = {"$input_data_0[i]$ $workload_x$", {"workload_x"}, {"input_data_0"}};
  EXPECT_EQ(rename(declared, with_suffix), declared);
}

TEST(Shader, SizesFollowTheirObject) { EXPECT_EQ(renamed("$w_w$ * $w_h$ + $k_w$"), "$w_r_w$ * $w_r_h$ + $k_w$"); }

TEST(Shader, RefusesBlocksThatTheDelegateRejectsCorruptsOrMisses) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"$w[i] == 0$", "has =="},
      {"$w [i]$", "space before the bracket"},
      {"$k [i]$", "no spaces around the name"},
      {"$ k $", "no spaces around the name"},
      {"$k.x[0]$", "not of the form"},
      {"$w[i].x$", "names an object"},
      {"$w[i] += v$", "names an object"},
      {"$w$", "names an object"},
      {"$$", "does not start with a name"},
      {"$w[$k$]$", "no closing bracket"},
      {"a $k$ b $k", "line 1, column 9: this $ opens"},
      {"$k$\r\n/* é */ $w [i]$", "line 2, column 9"},
  };
  for (const auto& [source, message] : cases) {
    EXPECT_THAT([&] { renamed(source); }, ThrowsMessage<Error>(HasSubstr(message))) << source;
  }
}

TEST(Shader, AsksForParametersThenObjectsAndKeepsTheOrder) {
  int count = 0;
  const Shader result =
      rename({"", {"z", "a"}, {"m"}}, [&](const std::string& n) { return n + std::to_string(count++); });
  EXPECT_THAT(result.parameters, ElementsAre("z0", "a1"));
  EXPECT_THAT(result.objects, ElementsAre("m2"));
}

TEST(Shader, RefusesDuplicateAndCollidingNames) {
  const auto expect_error = [](const Shader& shader, const std::string& name, const std::string& message) {
    EXPECT_THAT([&] { rename(shader, [&](const std::string& old) { return old == "a" ? name : old; }); },
                ThrowsMessage<Error>(HasSubstr(message)))
        << name;
  };
  expect_error({"", {"a", "a"}}, "b", "declared twice");
  expect_error({"", {"a"}, {"a"}}, "b", "declared twice");
  expect_error({"", {"a", "b"}}, "b", "would collide");
  expect_error({"", {"a"}, {}, {"sh"}}, "sh", "would collide");
  expect_error({"", {"a"}, {"w"}}, "w_h", "would collide");
  expect_error({"$other$", {"a"}}, "other", "would collide");
  expect_error({"", {"a"}}, "workload_x", "built-in");
  expect_error({"", {"a"}}, "b$", "not an identifier");
}

TEST(Shader, MergeGivesTheDelegatesNames) {
  const Shader merged = merge({"$a$", {"a", "b"}, {"w"}, {"mine"}}, {"$w[0] = v$ $a$ $c$", {"a", "c"}, {"w"}, {"sh"}});
  EXPECT_EQ(merged, (Shader{"{\n$a$\n}\n{\n$w4[0] = v$ $a3$ $c$\n}\n", {"a", "b", "a3", "c"}, {"w", "w4"}, {"mine"}}));
  EXPECT_THAT(merge({"", {"a"}}, {"", {"a", "a1"}}).parameters, ElementsAre("a", "a1", "a12"));
}

}  // namespace
}  // namespace biopsy
