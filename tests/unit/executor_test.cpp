// How the executor treats a device.
#include "exec/executor.h"

#include <gmock/gmock.h>

#include <atomic>
#include <cmath>
#include <thread>

#include "base/parallel.h"
#include "onnx_text.h"

namespace biopsy {
namespace {

/// Takes no real time to build.
class FakeDevice final : public Executor {
 public:
  RuntimeVersions start(const Side& /*side*/) override { return {.uses_device = says_so}; }

  std::optional<Failure> run_once(double timeout_seconds = 60) {
    const Graph graph = onnx_text::text_graph("g () => (float[1] y) <float[1] x = {1}> { y = Relu(x) }");
    return run({graph, {}, {.name = "device.py"}}, {.timeout_seconds = timeout_seconds}).failure;
  }

  bool says_so = false;
  bool is_exclusive = false;
  double build_seconds = 0;
  std::atomic<int> meetings = 0;

 private:
  Outcome execute(const Case& /*subject*/, const CaseFiles& /*files*/, const Side& /*side*/,
                  const RunLimits& limits) override {
    const bool meets_another = ++users_ > 1;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    --users_;
    if (meets_another) ++meetings;
    if (meets_another && is_exclusive) return {.failure = Failure{.kind = Failure::Kind::kError, .phase = "load"}};
    if (build_seconds <= (limits.load_seconds > 0 ? limits.load_seconds : limits.timeout_seconds)) {
      return {.load_seconds = build_seconds};
    }
    return {.failure = Failure{.kind = Failure::Kind::kHang, .phase = "load"}};
  }

  std::atomic<int> users_ = 0;
};

TEST(Device, ABuildIsAHangOnlyByTheUsersTimeout) {
  FakeDevice device;
  device.build_seconds = 65;
  EXPECT_FALSE(device.run_once());
  EXPECT_THAT(remark_on_slow_loading(device).value_or(""), testing::HasSubstr("65 s"));
  device.follow_user(60);
  EXPECT_TRUE(device.run_once());
}

TEST(Device, TheLimitFollowsWhatWasMeasured) {
  FakeDevice device;
  const auto hangs_after = [&](double seconds) {
    device.build_seconds = seconds;
    return device.run_once().has_value();
  };
  EXPECT_FALSE(hangs_after(20));
  EXPECT_TRUE(hangs_after(HUGE_VAL));
  EXPECT_TRUE(hangs_after(300));
  EXPECT_FALSE(hangs_after(150));
  EXPECT_FALSE(hangs_after(1000));
}

TEST(Device, JobsTakeTurnsUnlessTheUserAsksForSeveral) {
  FakeDevice device;
  device.says_so = true;
  const auto run_many = [&] { parallel_for(16, 4, [&](size_t /*i*/) { device.run_once(); }); };
  run_many();
  EXPECT_EQ(device.meetings, 0);
  device.follow_user(std::nullopt, 4);
  run_many();
  EXPECT_GT(device.meetings, 0);
}

TEST(Device, ARefusalBesideOtherJobsIsNoFailure) {
  FakeDevice device;
  device.is_exclusive = true;
  parallel_for(16, 4, [&](size_t /*i*/) { EXPECT_FALSE(device.run_once()); });
  EXPECT_GT(device.meetings, 0);
  EXPECT_LT(device.meetings, 8);
}

}  // namespace
}  // namespace biopsy
