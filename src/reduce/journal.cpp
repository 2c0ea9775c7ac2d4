#include "reduce/journal.h"

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

namespace biopsy {
namespace {

Json to_json(uint64_t trial, const Observation& seen) {
  Json line = {{"trial", trial},
               {"signature", seen.signature},
               {"conclusive", seen.conclusive},
               {"reference_ran", seen.reference_ran},
               {"seconds", seen.seconds},
               {"magnitude", std::isfinite(seen.magnitude) ? seen.magnitude : 1.0},
               {"suspects", seen.suspects},
               {"remark", seen.remark}};
  if (const auto& failure = seen.failure) {
    line["failure"] = {{"kind", failure->kind},
                       {"phase", failure->phase},
                       {"signal", failure->signal},
                       {"exit_status", failure->exit_status},
                       {"message", failure->message}};
  }
  return line;
}

Observation from_json(const Json& line) {
  Observation seen = {.signature = line.at("signature"),
                      .conclusive = line.at("conclusive"),
                      .reference_ran = line.at("reference_ran"),
                      .seconds = line.at("seconds"),
                      .magnitude = line.at("magnitude"),
                      .suspects = line.at("suspects"),
                      .remark = line.at("remark")};
  if (line.contains("failure")) {
    const Json& failure = line["failure"];
    seen.failure = {failure.at("kind"), failure.at("phase"), failure.at("signal"), failure.at("exit_status"),
                    failure.at("message")};
  }
  return seen;
}

}  // namespace

Journal::Journal(const Path& path, uint64_t identity) : path_(path) {
  const std::string text =
      std::filesystem::exists(path) ? naming_file(path, [&] { return as_text(read_file(path)); }) : "";
  const std::vector<std::string> lines = split(text, "\r\n");
  for (const std::string& line : lines) {
    const Json entry = Json::parse(line, nullptr, false);
    if (!entry.is_object()) continue;  // A kill can leave half a line.
    try {
      if (entry.value("version", kJsonVersion) > kJsonVersion)
        fail("{}: a newer biopsy wrote it. Update biopsy.", path.string());
      if (entry.value("search", identity) != identity) {
        fail(
            "{}: it belongs to a search with another model, inputs or failure. Repeat that command, or start afresh "
            "with --force.",
            path.string());
      }
      if (entry.contains("trial")) observations_[entry["trial"]] = from_json(entry);
    } catch (const Json::exception& error) {
      fail("{}: it is damaged ({}). Start afresh with --force.", path.string(), printable(error.what()));
    }
  }
  file_.open(path, std::ios::app);
  write_line(lines.empty() ? dump_line({{"version", kJsonVersion}, {"search", identity}}) : "");
}

std::optional<Observation> Journal::find(uint64_t trial) const {
  const auto found = observations_.find(trial);
  return found != observations_.end() ? std::optional(found->second) : std::nullopt;
}

void Journal::add(uint64_t trial, const Observation& observation) {
  const Json line = to_json(trial, observation);
  observations_[trial] = from_json(line);
  // A timeout may not happen again, so a resumed search tries anew.
  if (!path_.empty() && observation.conclusive) write_line(dump_line(line));
}

void Journal::write_line(const std::string& line) {
  if (!(file_ << line << '\n' << std::flush)) fail_errno(path_, "write it");
}

}  // namespace biopsy
