#include "pieces/manifest.h"

#include "base/ownership.h"

namespace biopsy {

Record record_of(const ExplodeReport::Origin& origin) {
  return {"Origin",
          {{"op", origin.op},
           {"node", origin.node},
           {"region", origin.region},
           {"index", origin.index},
           {"model", origin.model},
           {"fused", unless_empty(origin.fused)}}};
}

namespace {

constexpr const char* kManifest = "manifest.json";

struct ListedPiece {
  ExplodeReport::Piece piece = {.origins = {{}}};
  bool lists_origins = false;
};

Record record_of(const ListedPiece& listed) {
  const ExplodeReport::Piece& piece = listed.piece;
  return {"Piece",
          {{"file", piece.file, "Relative to the output folder, like `inputs` and `outputs`."},
           record_of(piece.origins.front()),
           {"count", piece.origins.size()},
           {"inputs", only_if(!piece.inputs.empty(), piece.inputs)},
           {"outputs", only_if(!piece.inputs.empty(), piece.outputs)},
           {"origins", only_if(listed.lists_origins, piece.origins)}}};
}

}  // namespace

Record record_of(const ExplodeReport::Skipped& skipped) {
  return {"Skipped", {record_of(skipped.origin), {"reason", skipped.reason}}};
}

Record record_of(const ExplodeReport& report) {
  std::vector<ListedPiece> pieces;
  pieces.reserve(report.pieces.size());
  for (const auto& piece : report.pieces) pieces.push_back({piece, report.unique});
  return {"Explosion",
          {{"version", kJsonVersion},
           {"recorded_with", null_unless(!report.recorded_with.empty(), report.recorded_with)},
           {"pieces", pieces},
           {"skipped", report.skipped},
           {"warnings", report.warnings}}};
}

void write_manifest(const Path& folder, const ExplodeReport& report) {
  write_listing(folder / kManifest, json_of(report));
}

std::vector<Path> unchanged_pieces(const Path& folder) { return listed_files(folder / kManifest); }

}  // namespace biopsy
