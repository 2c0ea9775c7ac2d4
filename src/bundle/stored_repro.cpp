#include "bundle/stored_repro.h"

#include <re2/re2.h>

#include <algorithm>

#include "anonymize/audit.h"
#include "base/error.h"
#include "base/staging.h"
#include "base/text.h"
#include "bundle/checksums.h"
#include "bundle/lead.h"
#include "bundle/shipping.h"
#include "explain/public_cause.h"
#include "explain/wording.h"
#include "formats/load.h"

namespace biopsy {
namespace {

namespace fs = std::filesystem;

Json read_report(const Path& folder) {
  const Path path = folder / "report.json";
  if (!fs::is_regular_file(path)) {
    fail("{}: it is no repro folder, since it has no report.json. Give a model, or a folder that `repro` wrote.",
         folder.string());
  }
  Json report = parse_json(read_file(path), path);
  if (report.contains("findings")) {
    fail("{}: it holds several failures. Give one of its folders, such as {}.", folder.string(),
         (folder / "01").string());
  }
  if (!report.contains("failure") || !report.contains("versions")) {
    fail("{}: it is no report of `repro` or `reduce`. Give the model instead.", path.string());
  }
  return report;
}

Path model_in(const Path& folder) {
  for (const Format* format : all_formats()) {
    if (Path model = folder / ("model" + std::string(format->extension())); fs::exists(model)) return model;
  }
  fail("{}: its model is missing. Copy the whole folder again.", folder.string());
}

/// Nothing if the report has no such thing there.
template <typename T>
std::optional<T> lookup(const Json& report, const std::string& pointer) {
  try {
    return report.at(Json::json_pointer(pointer)).get<T>();
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

/// Puts `after` in place of `before`. If the user has edited that, it stays, and `after` goes to the top.
void rewrite(std::string& text, std::string& before, const std::string& after) {
  const size_t start = before.empty() ? std::string::npos : text.find(before);
  if (start == std::string::npos) {
    text.insert(0, after);
  } else {
    text.replace(start, before.size(), after);
  }
  before = after;
}

}  // namespace

StoredRepro::StoredRepro(const Path& folder)
    : folder_(without_trailing_slash(folder)),
      private_folder_(private_folder_of(folder_)),
      report_(read_report(folder_)),
      provenance_(Provenance::read(private_folder_)) {
  model_ = model_in(folder_);
  inputs_ = folder_ / "inputs.npz";
  const size_t earlier =
      lookup<std::vector<std::string>>(report_, "/criterion/earlier").value_or(std::vector<std::string>{}).size();
  if (earlier == 0) return;
  const Path& runs = runs_.emplace().path();  // As samples, which are run in order if each passes by itself.
  for (size_t run = 0; run <= earlier; ++run) {
    write_file(runs / fmt::format("{}.npz", run),
               open_file(run < earlier ? folder_ / earlier_file_name(run) : inputs_));
  }
  inputs_ = runs;
}

/// The runner or the reference as the report names it.
std::string StoredRepro::stated(const char* side, const Format& format) const {
  const std::string described = lookup<std::string>(report_, fmt::format("/versions/{}", side)).value_or("");
  const std::string text = described.substr(0, described.find(" ("));
  const std::string name = text.substr(0, text.find(':'));
  if (std::ranges::contains(runners_of(format), name, &BuiltinRunner::name) && !text.contains("python=")) {
    const Side spec = Side::parse(text, format);
    const auto is_withheld = [&](const auto& key) { return spec.is_local(key) || key.second == "..."; };
    if (spec.builtin && std::ranges::none_of(spec.keys, is_withheld)) return text;
  }
  fail("{}: its {} is {}, and only a built-in one with public settings is taken from a folder. Give it with --{}.",
       folder_.string(), side, text.empty() ? "a check command" : quote(text), side);
}

Names StoredRepro::stated_converters() const {
  static const RE2 plain(R"(([\w-]+)(:\w+=[\w+]+(,\w+=[\w+]+)*)?)", RE2::Latin1);
  Names texts;
  while (const auto text = lookup<std::string>(report_, fmt::format("/criterion/converters/{}/name", texts.size()))) {
    if (!RE2::FullMatch(*text, plain) || text->contains("python=") || text->contains("release=") ||
        text->contains("import=")) {
      fail(
          "{}: its converter is {}, and only a built-in one with public settings is taken from a folder. Give it with "
          "--convert.",
          folder_.string(), quote(*text));
    }
    texts.push_back(*text);
  }
  return texts;
}

void StoredRepro::fill_in(ReduceOptions& options) const {
  const Format& format = *load_model(model_).format;
  FailureOptions& failure = options.failure;
  options.model = model_;
  if (options.inputs.file.empty()) options.inputs.file = inputs_;
  if (!failure.check.empty()) return;
  const bool is_elsewhere = provenance_ && !failure.via.empty() && failure.via != provenance_->via;
  const bool is_known_in_private = provenance_ && !provenance_->runner.empty() && !is_elsewhere;
  if (failure.runner.empty() && is_known_in_private) failure.via = provenance_->via;
  if (failure.converters.empty())
    failure.converters = is_known_in_private ? provenance_->converters : stated_converters();
  const Format* converted = &format;
  for (const std::string& text : is_known_in_private ? Names{} : failure.converters)
    converted = Side::parse_converter(text, *converted).writes;
  if (failure.runner.empty()) failure.runner = is_known_in_private ? provenance_->runner : stated("runner", *converted);
  if (failure.reference.empty() && is_known_in_private) {
    failure.reference = provenance_->reference;
  } else if (failure.reference.empty() && report_["versions"].contains("reference")) {
    // The default stays unnamed, so that it follows the runner and all ways of looking are tried.
    const std::string described = lookup<std::string>(report_, "/versions/reference").value_or("");
    if (!described.starts_with(format.default_reference())) failure.reference = stated("reference", format);
  }
  if (!failure.rtol) failure.rtol = lookup<double>(report_, "/criterion/rtol");
  if (!failure.atol) failure.atol = lookup<double>(report_, "/criterion/atol");
  const std::optional<std::string> kind = lookup<std::string>(report_, "/criterion/kind");
  std::optional<double>& ratio = kind == to_string(Failure::Kind::kSlowLoad) ? failure.slower_load_than
                                 : kind == to_string(Failure::Kind::kMemory) ? failure.more_memory_than
                                                                             : failure.slower_than;
  if (!ratio) ratio = lookup<double>(report_, "/criterion/ratio");
  // With time for a build, the timeout was not the user's.
  if (!failure.timeout_seconds && !lookup<double>(report_, "/criterion/build_seconds"))
    failure.timeout_seconds = lookup<double>(report_, "/criterion/timeout");
}

Path StoredRepro::expected_outputs() const {
  const Path file = folder_ / "expected.npz";
  return !runs_ && reports({.kind = Failure::Kind::kMismatch}) && fs::exists(file) ? file : Path();
}

bool StoredRepro::reports(const Failure& failure) const {
  return lookup<std::string>(report_, "/failure/kind") == to_string(failure.kind) &&
         lookup<std::string>(report_, "/failure/phase") == failure.phase;
}

struct StoredRepro::Drafts {
  std::vector<Replacement> files;
  Provenance provenance;
  std::vector<std::string> warnings;
};

/// From the reports as they are now, since the user may have edited them while `blame` ran.
StoredRepro::Drafts StoredRepro::draft_reports(const Cause& cause, const Path& scratch) const {
  Drafts drafts = {.provenance = *provenance_};
  const auto add = [&](const char* name, std::string text, const std::string& checksum_as_read) {
    write_file(scratch / name, Bytes(std::move(text)));
    const auto is_as_read = [=](const Path& old) { return checksum_of(old) == checksum_as_read; };
    drafts.files.push_back({scratch / name, folder_ / name, file_if(is_as_read)});
  };

  std::string text = read_file(folder_ / "REPORT.md");
  const std::string checksum_of_text = checksum_of(Bytes(text));
  if (cause.releases) rewrite(text, drafts.provenance.releases_text, releases_section("", cause.releases));
  rewrite(text, drafts.provenance.cause_text,
          cause_section(lookup<std::string>(report_, "/title").value_or(""), cause));
  add("REPORT.md", text, checksum_of_text);

  auto [report, checksum_of_report] = read_sealed_report(folder_ / "report.json");
  if (!checksum_of_report) {
    drafts.warnings.push_back(fmt::format("{} may hold edits of yours, so only REPORT.md has the findings",
                                          (folder_ / "report.json").string()));
    return drafts;
  }
  if (!report["cause"].is_object()) report["cause"] = Json::object();
  report["cause"].update(json_of(cause));
  if (lookup<std::string>(report, "/checksums/REPORT.md") == checksum_of_text) {
    report["checksums"]["REPORT.md"] = checksum_of(Bytes(text));
  }
  seal(report);
  add("report.json", dump(report), *checksum_of_report);
  return drafts;
}

void StoredRepro::update(const Side& runner, BlameReport& findings) const {
  const auto decline = [&](const std::string& reason) {
    findings.warnings.push_back(fmt::format("{} was left as it is: {}", folder_.string(), reason));
  };
  if (!fs::is_directory(private_folder_)) return;
  if (!provenance_) return decline(private_folder_.string() + " does not say what its original is");
  const OutputLock lock(folder_);
  Cause cause = findings.cause;
  std::optional<Secrets> secrets;
  Graph original;
  if (lookup<bool>(report_, "/anonymous") != false) {
    if (!fs::exists(provenance_->original)) {
      return decline(fmt::format("it cannot be audited without its original, {}", provenance_->original.string()));
    }
    original = load_model(provenance_->original);
    NameMap map = NameMap::read(private_folder_);
    map.withheld.append_range(withheld_settings(runner, load_model(model_), fs::exists(folder_ / kIncludedRunner)));
    for (const Side& converter : runner.converters)
      map.withheld.append_range(withheld_settings(converter, load_model(model_)));
    cause = public_cause(std::move(cause), runner, secrets.emplace(original, map));
  }
  // Only `repro` has the original's inputs, so what it found out about that stays.
  if (lookup<std::string>(report_, "/cause/keys") == cause.keys) {
    cause.cures_original = lookup<bool>(report_, "/cause/cures_original");
  }

  const auto audit = [&](const Path& path) { return secrets ? hold_for_secrets(path, *secrets) : std::nullopt; };
  // This may take long, so the reports are read after it.
  if (const auto held = audit(folder_)) return decline(held->reason);
  const ScratchFolder scratch(folder_);
  Drafts drafts = draft_reports(cause, scratch.path());
  if (const auto held = audit(scratch.path())) return decline(held->reason);
  for (const Replacement& draft : drafts.files) {
    const bool has_changed = draft.find_expendable(draft.to).empty();
    if (has_changed) return decline(fmt::format("{} is being edited, or is a link", draft.to.filename().string()));
  }
  const ScratchFolder private_scratch(private_folder_);
  drafts.files.push_back(drafts.provenance.draft(private_folder_, private_scratch.path()));
  findings.warnings.append_range(replace_paths(drafts.files));
  findings.warnings.append_range(drafts.warnings);
  findings.updated = folder_;
}

}  // namespace biopsy
