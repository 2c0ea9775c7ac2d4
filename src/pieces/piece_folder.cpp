#include "pieces/piece_folder.h"

#include <unordered_map>

#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "formats/load.h"
#include "graph/fingerprint.h"

namespace biopsy {
namespace {

void add_origins(const Json& listed, BenchReport::Piece& entry) {
  for (const Json& origin : listed.value("origins", Json::array({listed}))) {
    const int region = origin.value("region", 0);
    std::string name = origin.value("node", "");
    if (name.empty()) name = fmt::format("node {}", origin.value("index", 0));
    if (origin.contains("fused")) {
      entry.nodes.append_range(entry.groups.emplace_back(origin["fused"].get<std::vector<std::string>>()));
    } else {
      entry.nodes.push_back(region == 0 ? name : fmt::format("{} in region {}", name, region));
    }
    if (region == 0) ++entry.in_main_region;
  }
}

PieceFolder read_pieces(const Path& manifest_path) {
  const Json manifest = parse_json(read_file(manifest_path), manifest_path);
  PieceFolder folder = {.skipped = manifest.value("skipped", Json::array()).size(), .files = {manifest_path}};
  std::unordered_map<uint64_t, size_t> by_structure;
  for (const Json& listed : manifest.at("pieces")) {
    check_interrupt();
    FolderPiece piece = {.entry = {.file = listed.at("file"), .op = listed.at("op")}};
    size_t position = folder.pieces.size();
    for (const char* field : {"file", "inputs", "outputs"}) {
      if (listed.contains(field))
        folder.files.push_back(manifest_path.parent_path() / listed[field].get<std::string>());
    }
    try {
      piece.model = resolve_beside(manifest_path, piece.entry.file);
      if (listed.contains("inputs")) piece.inputs = resolve_beside(manifest_path, listed["inputs"].get<std::string>());
      const Graph graph = load_model(piece.model);
      folder.files.append_range(graph.data_files);
      position = by_structure.emplace(structure_fingerprint(graph), position).first->second;
    } catch (const Error& error) {
      piece.entry.note = error.what();
    }
    if (position == folder.pieces.size()) folder.pieces.push_back(std::move(piece));
    add_origins(listed, folder.pieces[position].entry);
  }
  return folder;
}

}  // namespace

PieceFolder read_piece_folder(const Path& folder) {
  const Path manifest = folder / "manifest.json";
  if (!std::filesystem::exists(manifest)) {
    fail("{}: this folder has no manifest.json. Give a model, or a folder that `biopsy explode` wrote.",
         folder.string());
  }
  try {
    return read_pieces(manifest);
  } catch (const Json::exception& error) {
    fail("{}: it is not a manifest of `biopsy explode`: {}", manifest.string(), printable(error.what()));
  }
}

}  // namespace biopsy
