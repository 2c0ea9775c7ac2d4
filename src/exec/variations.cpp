#include "exec/variations.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace biopsy {
namespace {

using Words = std::vector<std::string>;

/// Names end up in keys, in code and on a command line.
Words checked(Words names) {
  static const RE2 plain(R"(\w[\w.:-]*)", RE2::Latin1);
  for (const std::string& name : names) {
    if (!RE2::FullMatch(name, plain)) fail("{} is no plain name", quote(name));
  }
  return names;
}

}  // namespace

Variations Variations::from(const Json& answer) {
  try {
    Variations told = {.optimizers = checked(answer.value("optimizers", Words{})),
                       .disabling = answer.value("disabling", ""),
                       .packages = checked(answer.value("packages", Words{})),
                       .version = answer.value("version", ""),
                       .extras = checked(answer.value("extras", Words{})),
                       .moving = answer.value("moving", ""),
                       .keeping = answer.value("keeping", "")};
    for (const Json& entry : answer.value("settings", Json::array())) {
      Setting& setting =
          told.settings.emplace_back(Properties{}, entry.value("workaround", ""), entry.value("is_more_precise", false),
                                     entry.value("leaves_device", false));
      for (const auto& [key, value] : entry.at("keys").items()) setting.keys.emplace_back(key, value);
    }
    for (const Json& entry : answer.value("stages", Json::array())) {
      Stage& stage = told.stages.emplace_back(checked({entry.at("name")})[0]);
      for (const auto& [key, value] : entry.at("keys").items()) stage.keys.emplace_back(key, value);
    }
    return told;
  } catch (const Json::exception& error) {
    fail("its result has the wrong form ({})", printable(error.what()));
  }
}

Variations::Setting setting_for_names(const std::string& key, const std::string& code, const Words& names) {
  return {{{key, fmt::format("{}", fmt::join(names, "+"))}}, replace_all(code, "{}", fmt::format("{}", names))};
}

Side with_keys(Side runner, const Properties& keys) {
  for (const auto& key : keys) {
    std::erase_if(runner.keys, [&](const auto& own) { return own.first == key.first; });
    runner.keys.push_back(key);
  }
  return runner;
}

Side hurried(Side reference, const Graph& graph, bool is_rough) {
  constexpr size_t kManyNodes = 2000;  // onnxruntime plans the memory of so many in about a second.
  if (!reference.builtin) return reference;
  const auto add = [&](const BuiltinRunner::Setting& setting) {
    const bool is_set = std::ranges::contains(reference.keys | std::views::keys, setting.first);
    if (!setting.first.empty() && !is_set) reference.keys.emplace_back(setting);
  };
  if (graph.node_count() > kManyNodes) add(reference.builtin->for_many_nodes);
  if (is_rough) add(reference.builtin->for_large_weights);
  return reference;
}

Side without_optimizers(const Side& runner, const std::vector<std::string>& names) {
  Words all;
  for (const auto& [key, value] : runner.keys) {
    if (key == "disable") all.push_back(value);
  }
  all.append_range(names);
  return with_keys(runner, {{"disable", fmt::format("{}", fmt::join(all, "+"))}});
}

}  // namespace biopsy
