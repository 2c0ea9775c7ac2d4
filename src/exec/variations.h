// What a runner says can be varied about it. docs/commands.md has the form in which a driver tells it.
#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "exec/side.h"

namespace biopsy {

struct Variations {
  struct Setting {
    Properties keys;
    std::string workaround;
    bool is_more_precise = false;  ///< It may help a model that cannot bear the device's precision.
    bool leaves_device = false;    ///< So moving single operators is tried before it.
  };
  struct Stage {
    std::string name;
    Properties keys;  ///< Make the runner stop after it.
  };
  std::optional<size_t> step;           ///< The converter that these are of, by its place. Nothing for the runner.
  std::vector<std::string> optimizers;  ///< What the key `disable` takes, the likeliest culprits first.
  std::string disabling;                ///< The user's code for that, with {} in place of the list of names.
  std::vector<Setting> settings;        ///< The mildest first.
  std::vector<std::string> packages;    ///< What pip installs, the runtime first.
  std::string version;                  ///< Of that package, as installed.
  std::vector<Stage> stages;            ///< The earliest first. The last is the runner as it is.
  std::vector<std::string> extras;      ///< Of the first package.
  // The user's code, with {} in place of a list. Empty if the runner lacks the key.
  std::string moving;   ///< For `cpu_ops`, the operators that run on the CPU.
  std::string keeping;  ///< For `float32`, the values that are computed in that type.

  /// Throws an `Error` if the driver's answer has another form.
  static Variations from(const Json& answer);
};

/// A key that takes a list, and the user's `code` for it.
Variations::Setting setting_for_names(const std::string& key, const std::string& code,
                                      const std::vector<std::string>& names);

/// The runner with these keys in place of its own.
Side with_keys(Side runner, const Properties& keys);

/// The reference with those of its settings for large models that the user has not set. With `is_rough`, it may round
/// floats in another way.
Side hurried(Side reference, const Graph& graph, bool is_rough);

/// The runner with these optimisers switched off as well.
Side without_optimizers(const Side& runner, const std::vector<std::string>& names);

}  // namespace biopsy
