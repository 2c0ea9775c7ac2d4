#include "search/journal.h"

#include <array>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/lossless_json.h"
#include "base/text.h"

namespace biopsy {
namespace {

/// Version 1 names no conditions, so all that it holds is checked again. Version 2 has other keys.
constexpr int kJournalVersion = 3;

Json stored(const std::optional<Failure>& failure) {
  if (!failure) return {};
  Json json = json_of(*failure);
  json["kind"] = failure->kind;
  return json;
}

Json stored(const Costs& costs) { return {costs.run_seconds, costs.load_seconds, costs.peak_bytes}; }

Costs costs_in(const Json& line, const char* field) {
  const auto [run_seconds, load_seconds, peak_bytes] = line.value(field, std::array<double, 3>{});
  return {run_seconds, load_seconds, peak_bytes};
}

template <typename Enum>
Enum enum_up_to(const Json& json, Enum last) {
  return static_cast<Enum>(std::min<uint64_t>(json.get<uint64_t>(), std::to_underlying(last)));
}

std::optional<Failure> restored(const Json& json) {
  if (json.is_null()) return std::nullopt;
  return Failure{enum_up_to(json.at("kind"), Failure::Kind::kMemory), json.at("phase"), json.at("signal"),
                 json.at("exit_status"), json.at("message")};
}

Json to_json(uint64_t trial, const Judgement& seen) {
  return {{"trial", trial},
          {"costs", stored(seen.costs)},
          {"reference_costs", stored(seen.reference_costs)},
          {"verdict", seen.verdict},
          {"failure", stored(seen.failure)},
          {"reference_failure", stored(seen.reference_failure)},
          {"reference_ran", seen.reference_ran},
          {"signature", seen.signature},
          {"tolerance_used", std::min(seen.tolerance_used, std::numeric_limits<double>::max())},
          {"relative_error", seen.relative_error},
          {"suspects", seen.suspects},
          {"wrong_values", seen.wrong_values},
          {"signed_zeros", seen.signed_zeros},
          {"unjudged", seen.unjudged},
          {"remark", seen.remark},
          {"seconds", seen.seconds}};
}

Judgement from_json(const Json& line) {
  Judgement seen = {.verdict = enum_up_to(line.at("verdict"), Verdict::kUnknown),
                    .failure = restored(line.at("failure")),
                    .reference_failure = restored(line.at("reference_failure")),
                    .reference_ran = line.at("reference_ran"),
                    .signature = line.at("signature"),
                    .tolerance_used = line.at("tolerance_used"),
                    .relative_error = line.value("relative_error", 0.0),
                    .suspects = line.at("suspects"),
                    .wrong_values = line.at("wrong_values"),
                    .signed_zeros = line.at("signed_zeros"),
                    .unjudged = line.value("unjudged", std::vector<Key>{}),
                    .remark = line.at("remark"),
                    .seconds = line.at("seconds"),
                    .costs = costs_in(line, "costs"),
                    .reference_costs = costs_in(line, "reference_costs")};
  if (seen.is_same() && !seen.failure) seen.verdict = Verdict::kUnknown;
  return seen;
}

constexpr std::string_view kChecksumField = R"(,"checksum":)";

/// `fields` are a JSON object without its closing brace. With the line before in the checksum, none can be left out.
std::string sealed_line(std::string_view fields, std::string_view line_before) {
  return fmt::format(R"({}{}"{:016x}"}})", fields, kChecksumField, hash_text(fields, hash_text(line_before)));
}

/// The version of the judgements after this heading, if they hold under `conditions`; else 0.
int read_heading(const Json& heading, const Path& path, uint64_t identity, uint64_t conditions) {
  const int version = heading.at("version");
  if (version > kJournalVersion) fail("{}: a newer biopsy wrote it. Update biopsy.", path.string());
  if (version > 1 && heading.at("search") != identity) {
    fail(
        "{}: it belongs to a search with another model, inputs or failure. Repeat that command, or start afresh with "
        "--force.",
        path.string());
  }
  return version > 1 && heading.at("conditions") == conditions ? version : 0;
}

}  // namespace

Journal::Journal(const Path& path, uint64_t identity, uint64_t conditions) : path_(path) {
  const std::string text =
      std::filesystem::exists(path) ? naming_file(path, [&] { return as_text(read_file(path)); }) : "";
  bool has_heading = false;
  int version = 0;
  for (const std::string& line : split(text, "\r\n")) {
    last_line_ = line;
    const Json entry = json_or_null(line);
    if (!entry.is_object()) continue;  // A kill can leave half a line.
    try {
      if (entry.contains("version")) {
        has_heading = true;
        version = read_heading(entry, path, identity, conditions);
      } else if (version == 0) {
        has_passed_over_ = true;
      } else if (entry.contains("head_start")) {
        head_start_ = entry["head_start"].get<std::vector<Key>>();
      } else if (entry.contains("taken_back")) {
        for (const Json& trial : entry["taken_back"]) judgements_.erase(trial.get<uint64_t>());
      } else {
        (version == 2 ? of_version_2_ : judgements_)[entry.at("trial")] = from_json(entry);
      }
    } catch (const Json::exception& error) {
      fail("{}: it is damaged ({}). Start afresh with --force.", path.string(), printable(error.what()));
    }
  }
  if (!text.empty() && !has_heading) fail("{}: it is no journal of biopsy. Start afresh with --force.", path.string());
  file_.open(path, std::ios::app);
  if (!text.empty() && !text.ends_with('\n')) file_ << '\n';
  if (version != kJournalVersion)
    write_line(dump_line({{"version", kJournalVersion}, {"search", identity}, {"conditions", conditions}}));
}

bool Journal::is_unchanged(const Path& path) {
  const std::string text = read_file(path);
  std::string expected;
  std::string line_before;
  for (const std::string& line : split(text, "\n")) {
    line_before = sealed_line(line.substr(0, line.rfind(kChecksumField)), line_before);
    expected += line_before + '\n';
  }
  return text == expected;
}

std::optional<Judgement> Journal::find(uint64_t trial) const {
  const auto found = judgements_.find(trial);
  return found != judgements_.end() ? std::optional(found->second) : std::nullopt;
}

void Journal::add(uint64_t trial, const Judgement& judgement) {
  const Json line = to_json(trial, judgement);
  judgements_[trial] = from_json(line);
  // A timeout may not happen again, so a resumed search tries anew.
  if (judgement.verdict != Verdict::kUnknown) write_line(dump_line(line));
}

void Journal::migrate(const Question& question, uint64_t identity) {
  // Only the checks of a search under way: the first ones were blunter then.
  const Sought& sought = question.sought;
  if (of_version_2_.empty() || sought.signature.empty()) return;
  if (precision_of(question).is_reduced()) return;  // Rounding counted as a failure then.
  const Reference reference = question.reference() != nullptr ? *question.reference() : Reference{};
  uint64_t key = hash_text(
      fmt::format("{:?} {} {} {} {} {:?}", question.other_side() != nullptr ? question.other_side()->to_string() : "",
                  reference.exposes_values, reference.closeness.rounding == Closeness::Rounding::kOnceAtTheEnd,
                  sought.inputs == Sought::Inputs::kVouchedFor, sought.margin, sought.signature));
  for (const Failure::Kind kind : sought.kinds) key = combine(key, std::to_underlying(kind));
  key = combine(fingerprint(question.subject), key);
  for (uint64_t repeat = 0; of_version_2_.contains(combine(key, repeat)); ++repeat) {
    const Judgement old = of_version_2_.extract(combine(key, repeat)).mapped();
    // Another failure had no control then, and may have been the machine's.
    if (old.verdict != Verdict::kDifferent && !find(combine(identity, repeat))) add(combine(identity, repeat), old);
  }
}

void Journal::take_back(const std::vector<uint64_t>& trials) {
  write_line(dump_line({{"taken_back", trials}}));
  for (const uint64_t trial : trials) judgements_.erase(trial);
}

void Journal::set_head_start(std::vector<Key> nodes) {
  write_line(dump_line({{"head_start", nodes}}));
  head_start_ = std::move(nodes);
}

void Journal::write_line(const std::string& object) {
  if (path_.empty()) return;
  last_line_ = sealed_line(object.substr(0, object.size() - 1), last_line_);
  if (!(file_ << last_line_ << '\n' << std::flush)) fail_errno(path_, "write it");
}

}  // namespace biopsy
