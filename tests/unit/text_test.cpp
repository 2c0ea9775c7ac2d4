#include "base/text.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "base/lossless_json.h"

namespace biopsy {
namespace {

TEST(Text, ControlCharactersCannotReachATerminal) {
  EXPECT_EQ(printable("a\x1b[31m\nb"), "a\\x1b[31m\\x0ab");
  EXPECT_EQ(printable("\xc2\x9b"), "\\u009b");
  EXPECT_EQ(printable("größe"), "größe");
}

TEST(Text, AShellTakesAQuotedNameAsOneWord) { EXPECT_EQ(shell_quote("it's $HOME"), "'it'\\''s $HOME'"); }

TEST(Text, AFileNamePartHoldsNoPath) { EXPECT_EQ(file_name_part("../a/b c"), "___a_b_c"); }

TEST(Text, SuggestsCloseNamesOnly) {
  const std::vector<std::string> names = {"logits", "/encoder/layer.0/Add_output_0", "mask"};
  EXPECT_EQ(suggest("Logit", names), " Did you mean 'logits'?");
  EXPECT_EQ(suggest("layer.0/Add", names), " Did you mean '/encoder/layer.0/Add_output_0'?");
  EXPECT_EQ(suggest("something", names), "");
}

TEST(Text, OnlyBracketsOutsideStringsCountAsNesting) {
  const std::string deep = std::string(200, '[') + std::string(200, ']');
  const std::string opened(200, '[');
  EXPECT_EQ(read_lossless(R"(["\")" + opened + R"("])")[0], "\"" + opened);
  EXPECT_THROW(read_lossless(R"(["\\", )" + deep + "]"), Error);
}

}  // namespace
}  // namespace biopsy
