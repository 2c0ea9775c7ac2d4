#include "explain/public_cause.h"

#include "anonymize/public_text.h"
#include "base/text.h"

namespace biopsy {
namespace {

constexpr std::string_view kGap = "...";

std::string public_keys(const std::string& text) {
  Properties keys = parse_keys(text).value_or(Properties{{"KEY", std::string(kGap)}});
  for (auto& key : keys) {
    if (!is_public_setting(key.first, key.second)) key = {shown_key(key.first), std::string(kGap)};
  }
  return as_text(keys);
}

}  // namespace

Cause public_cause(Cause cause, const Side& side, const Secrets& secrets) {
  const Side runner = side.part(cause.step);
  const bool is_public_tool = runner.builtin && runner.builtin->declared != nullptr;
  const PublicText known;
  const auto hide_if_private = [&](std::string& name) {
    if ((is_public_tool || known.is_public(name)) && secrets.redact(name) == name) return;
    cause.workaround = replace_all(std::move(cause.workaround), name, kGap);
    name = kGap;
  };
  for (std::string& name : cause.optimizers) hide_if_private(name);
  for (auto& names : cause.alternatives) {
    for (std::string& name : names) hide_if_private(name);
  }
  if (!cause.stage.empty()) hide_if_private(cause.stage);
  for (std::string& name : cause.passing_stages) hide_if_private(name);
  cause.keys = is_public_tool ? secrets.redact(cause.keys) : public_keys(secrets.redact(cause.keys));
  if (!runner.builtin) cause.workaround = known.rebuild(secrets.redact(cause.workaround));
  if (!cause.releases) return cause;

  Releases& releases = *cause.releases;
  hide_if_private(releases.package);
  releases.installed = public_version(releases.installed);
  releases.first_bad = releases.first_bad.transform(public_version);
  releases.first_fixed = releases.first_fixed.transform(public_version);
  for (Releases::Tried& one : releases.tried) one = {public_version(one.version), one.result};
  return cause;
}

}  // namespace biopsy
