#pragma once

#include <optional>

#include "exec/recording.h"

namespace biopsy {

/// A region as a model of its own, typed as well as possible. Nodes and values keep their keys and indices.
struct RegionView {
  Graph graph;
  Recording values;                    ///< Empty unless it was recorded.
  std::optional<std::string> problem;  ///< Why the recording is incomplete.
};

/// The main region on the user's inputs. Other entry points stay in the graph.
RegionView view_main(Graph graph, const Recording& inputs, const Recorder& recorder);

/// Another region of `outer`, as its first caller runs it the first time. An entry point gets generated inputs.
RegionView view_region(const RegionView& outer, const Dataflow& flow, RegionId region, const Recorder& recorder);

/// Visits the main region, then every other one that can be reached, each once and after the one around it.
void for_each_view(const RegionView& main, const Recorder& recorder,
                   const std::function<void(const RegionView&, const Dataflow&)>& visit);

}  // namespace biopsy
