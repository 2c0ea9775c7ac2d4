#include "anonymize/public_text.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "anonymize/own_text.h"
#include "base/resources.h"
#include "onnx_text.h"

namespace biopsy::onnx_text {
namespace {

std::string rebuilt(std::string_view message) { return PublicText().rebuild(message); }

TEST(PublicText, AVendorStillRecognisesTheError) {
  const Graph graph = text_graph("g (float[1,64,7] X__0) => (float[1,3,224] X__1) { X__1 = Conv(X__0) }");
  for (const char* message : {
           "[ONNXRuntimeError] : 2 : INVALID_ARGUMENT : Non-zero status code returned while running Conv node.",
           "Name:'N__3' Status Message: input X__1_quantized has shape {1,64,7}, but rank 4 was expected",
           "conv.cc:41 onnxruntime::common::Status onnxruntime::Conv<T>::Compute(OpKernelContext*) const",
           "Node number 0 (DEPTHWISE_CONV_2D) failed to prepare: input->dims->size != 4 (3 != 4)",
           "error: 'tfl.add' op doesn't support tensor<1x3x224xf32> or int8 input/output in version 2.4.1",
           "Segmentation fault (core dumped)\n  tolerance 1e-05, limit 2147483647",
       }) {
    EXPECT_EQ(PublicText(graph).rebuild(message), message);
  }
}

TEST(PublicText, NothingElseSurvives) {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"cannot open `/home/zofia/new test/x.bin`", "cannot open `...`"},
      {"cannot open /data/first large model/run 2/zofia.bin: no such file", "cannot open ...: no such file"},
      {"in ../falcon/src/conv.cc:41: unsupported", "in conv.cc:41: unsupported"},
      {"in /src/falcon_ops.cc:41", "in ..."},
      {R"(C:\Users\Zofia Nowak\build\model.onnx failed)", "model.onnx failed"},
      {"run by test@build failed.", "run by ... failed."},
      {"see https://build.internal/test?id=12", "see ..."},
      {"no answer from build.internal or 10.12.0.7", "no ... from ... or ..."},
      {"key=AB12CD34, key=1234-5678-9012, id 90210", "key=..., key=..., id ..."},
      {"from fe80::1234:5678 or [2001:db8::1]", "from ... or [...]"},
      {"X__48213771 failed", "... failed"},
      {"device 3c:a7:0f:11:d2:9e a1b2c3", "device ..."},
      {"\x1b[31mFalconGemm\x1b[0m of Zo\xc3\xab failed", "... of ... failed"},
  };
  for (const auto& [message, expected] : cases) EXPECT_EQ(rebuilt(message), expected);
}

TEST(PublicText, DigitsGoInWhateverGrouping) {
  for (const char* message : {"4929 1873 5506 2291", "+1 (415) 555 0173", "415-555-0173", "31,337,123", "4 9 2 9",
                              "49\n29\n18", "[49, 29, 18]", "4929x1873", "value_415_555", "12/03/85", "12.03.85",
                              "0.7318", "731", "49 and 29 and 18 and 73", "n415 n555"}) {
    EXPECT_EQ(rebuilt(message).find_first_of("0123456789"), std::string::npos) << rebuilt(message);
  }
}

TEST(PublicText, WhatTheModelShowsIsPublic) {
  const Graph graph =
      text_graph("g (float[50257] X__0) => (float[50257] X__1) { X__1 = local.Falcon<wings = 2>(X__0) }");
  EXPECT_EQ(PublicText(graph).rebuild("Falcon: wings with 50257 or 50258"), "Falcon: wings with 50257 or ...");
  EXPECT_EQ(rebuilt("bad Falcon with 50257"), "bad ... with ...");
}

TEST(PublicText, ASettingIsPublicOnlyIfAllOfItIs) {
  EXPECT_TRUE(is_public_setting("opt", "extended"));
  EXPECT_TRUE(is_public_setting("provider", "CUDAExecutionProvider"));
  EXPECT_TRUE(is_public_setting("config.session.disable_prepacking", "1"));
  EXPECT_TRUE(is_public_setting("config.optimization.disable_specified_optimizers", "GemmTransposeFusion;Pad_Fusion"));
  EXPECT_FALSE(is_public_key("config.acme.license_key"));
  for (const char* value : {"AB12CD34", "4711", "/tmp/cache", "cache/test", "build.internal", "libcustom.so"})
    EXPECT_FALSE(is_public_setting("provider.cache_path", value)) << value;
  EXPECT_TRUE(PublicText().is_public("test_runner.py"));
  EXPECT_FALSE(PublicText().is_public("falcon_runner.py"));
}

TEST(OwnText, OnlyOurScriptsAndKeysAreBlanked) {
  const auto is_blank = [](const std::string& text) { return text.find_first_not_of(" \n") == std::string::npos; };
  EXPECT_TRUE(is_blank(without_own_text(std::string(resource("onnxruntime_driver.py")))));
  EXPECT_TRUE(is_blank(without_own_text("from typing import Callable, Any")));
  EXPECT_EQ(without_own_text("import falcon\n \"exit_status\": \"exit_status\""),
            "import falcon\n \"           \": \"exit_status\"");
}

}  // namespace
}  // namespace biopsy::onnx_text
