#include "find/stock_models.h"

#include "base/resources.h"
#include "formats/load.h"

namespace biopsy {

std::vector<Graph> stock_models(const Executor& executor, std::string_view kind, const Format& format) {
  std::vector<Graph> models;
  for (const std::string_view name : resource_names()) {
    if (!name.starts_with(kind) || !name.ends_with(format.extension())) continue;
    const ScratchFolder folder(executor.scratch());
    write_file(folder.path() / name, Bytes(std::string(resource(name))));
    models.push_back(load_typed_model(folder.path() / name));
  }
  return models;
}

}  // namespace biopsy
