#include "pieces/manifest.h"

#include "base/ownership.h"

namespace biopsy {
namespace {

constexpr const char* kManifest = "manifest.json";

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

Json manifest_of(const ExplodeReport& report) {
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
  return json;
}

void write_manifest(const Path& folder, const ExplodeReport& report) {
  write_listing(folder / kManifest, manifest_of(report));
}

std::vector<Path> unchanged_pieces(const Path& folder) { return listed_files(folder / kManifest); }

}  // namespace biopsy
