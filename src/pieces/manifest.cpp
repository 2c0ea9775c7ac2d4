#include "pieces/manifest.h"

#include "base/file.h"
#include "base/json.h"
#include "formats/companions.h"

namespace biopsy {
namespace {

Json json_of(const ExplodeReport::Origin& origin) {
  Json json = {{"op", origin.op},
               {"node", origin.node},
               {"region", origin.region},
               {"index", origin.index},
               {"model", origin.model}};
  if (!origin.fused.empty()) json["fused"] = origin.fused;
  return json;
}

}  // namespace

std::string manifest_of(const ExplodeReport& report) {
  Json pieces = Json::array();
  for (const auto& piece : report.pieces) {
    Json entry = {{"file", piece.file}};
    entry.update(json_of(piece.origins.front()));
    entry["count"] = piece.origins.size();
    if (!piece.inputs.empty()) entry.update({{"inputs", piece.inputs}, {"outputs", piece.outputs}});
    for (const auto& origin : report.unique ? piece.origins : std::vector<ExplodeReport::Origin>{})
      entry["origins"].push_back(json_of(origin));
    pieces.push_back(std::move(entry));
  }
  Json skipped = Json::array();
  for (const auto& [origin, reason] : report.skipped) skipped.emplace_back(json_of(origin))["reason"] = reason;
  Json json = {{"version", kJsonVersion},
               {"recorded_with", report.recorded_with.empty() ? Json() : Json(report.recorded_with)}};
  json["pieces"] = std::move(pieces);
  json["skipped"] = std::move(skipped);
  json["warnings"] = report.warnings;
  return dump(json);
}

std::set<Path> files_of_piece_folder(const Path& folder) {
  const Path manifest = folder / "manifest.json";
  std::set<Path> models;
  std::set<Path> files = {manifest.filename()};
  try {
    const Json json = parse_json(read_file(manifest), manifest);
    if (!json.contains("version") || !json.contains("skipped")) return {};
    for (const Json& piece : json.at("pieces")) {
      models.insert(piece.at("file").get<std::string>());
      for (const char* field : {"file", "inputs", "outputs"}) {
        if (piece.contains(field)) files.insert(piece[field].get<std::string>());
      }
    }
  } catch (const Error&) {
    return {};
  } catch (const Json::exception&) {
    return {};
  }
  add_companions(folder, models, files);
  return files;
}

}  // namespace biopsy
