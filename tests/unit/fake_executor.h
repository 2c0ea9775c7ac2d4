#pragma once

#include <functional>

#include "exec/executor.h"

namespace biopsy {

/// A check command that needs no process: it fails where `fails` holds.
class FakeExecutor final : public Executor {
 public:
  explicit FakeExecutor(std::function<bool(const Case&)> fails) : fails_(std::move(fails)) {}

  static Side runner() { return Side::of_command("{model}"); }

 private:
  Outcome execute(const Case& subject, const CaseFiles& /*files*/, const Side& /*runner*/,
                  const RunLimits& /*limits*/) override {
    return {.status = fails_(subject) ? 1 : 0};
  }

  std::function<bool(const Case&)> fails_;
};

}  // namespace biopsy
