// Why a model fails, and what to do about it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace biopsy {

/// Which releases of the runtime have the failure.
struct Releases {
  struct Tried {
    enum class Result : uint8_t { kFails, kPasses, kNotInstalled, kDoesNotLoad, kFailsOtherwise };
    std::string version;
    Result result = Result::kFails;  ///< With any but the first two, the release was skipped.
    std::string message;             ///< Why it was skipped. Never written to a repro folder.
  };
  std::string package;
  std::string installed;
  std::vector<Tried> tried;                ///< Oldest first, the installed one among them.
  std::optional<std::string> first_bad;    ///< Nothing if no older release passes.
  std::optional<std::string> first_fixed;  ///< Nothing if no newer one does.
};

struct Cause {
  enum class Kind : uint8_t {
    kUnknown,        ///< The runner tells of nothing that could be varied.
    kOutOfBudget,    ///< The budget ran out first.
    kOptimizer,      ///< Switching `optimizers` off cures it.
    kSetting,        ///< No optimiser is to blame, but `keys` cure it.
    kKernel,         ///< Nothing cures it.
    kKernelOrModel,  ///< Nothing cures it, and no reference does better.
    kSeveral,        ///< Nothing cures it, but without optimisers the model fails in another way.
    kInvalidModel,   ///< The model breaks a rule of its format; see `defect`.
    kConverter,      ///< It lies in `converter`, and none of its switches cures it.
  };
  Kind kind = Kind::kUnknown;
  /// The step of `--convert` that is at fault. The optimisers, the keys and the releases are then that one's.
  std::string converter;
  std::optional<size_t> step;                          ///< Its place in the chain, from 0.
  std::vector<std::string> optimizers;                 ///< The fewest whose absence cures the failure.
  std::vector<std::vector<std::string>> alternatives;  ///< Other sets that do as well.
  std::string keys;                                    ///< The cure as keys of the runner: "disable=Pad_Fusion"
  std::string workaround;                              ///< The cure as a line of the user's code.
  /// For a cure that was found on a reduced model: whether it holds for the one that this came from.
  std::optional<bool> cures_original;
  std::optional<Releases> releases;
  /// Where a runtime works in stages: the first of them that shows the failure, and those before it that pass.
  std::string stage;
  std::vector<std::string> passing_stages;
  std::string defect;  ///< Which rule an invalid model breaks. It holds no name of the model's.
};

}  // namespace biopsy
