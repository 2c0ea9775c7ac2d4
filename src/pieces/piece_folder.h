// Reads back a folder that `explode` has written.
#pragma once

#include <vector>

#include "biopsy/bench.h"

namespace biopsy {

struct FolderPiece {
  Path model;
  Path inputs;  ///< Empty where none were recorded.
  BenchReport::Piece entry;
};

struct PieceFolder {
  std::vector<FolderPiece> pieces;  ///< One per structure, whether or not the folder was written with `--unique`.
  size_t skipped = 0;               ///< Nodes that have no piece.
  std::vector<Path> files;          ///< The manifest, and all that belongs to its pieces.
};

/// A piece that cannot be read has a `note` that says why.
PieceFolder read_piece_folder(const Path& folder);

}  // namespace biopsy
