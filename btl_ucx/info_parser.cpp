#include "btl_ucx/info_parser.hpp"

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "base/error.hpp"

namespace weft::btl_ucx {

std::string text_printed_by(const std::function<void(std::FILE*)>& print) {
  char* text = nullptr;
  std::size_t length = 0;
  std::FILE* stream = open_memstream(&text, &length);
  if (stream == nullptr) {
    base::fail_with_errno("take a description from UCX");
  }
  print(stream);
  std::fclose(stream);
  const std::unique_ptr<char, void (*)(void*)> owner{text, std::free};
  return {text, length};
}

std::vector<std::string> transports_of_lanes(std::string_view text) {
  std::vector<std::string> names;
  for (std::size_t lane = text.find(" lane["); lane != std::string_view::npos;
       lane = text.find(" lane[", lane + 1)) {
    const std::string_view line = text.substr(lane, text.find('\n', lane) - lane);
    const std::string_view before_device = line.substr(0, line.find('/'));
    const std::string name{before_device.substr(before_device.rfind(':') + 1)};
    if (before_device != line && std::ranges::find(names, name) == names.end()) {
      names.push_back(name);
    }
  }
  return names;
}

std::vector<Resource> resources_listed_in(std::string_view text) {
  std::vector<Resource> resources;
  for (std::size_t start = text.find(" resource "); start != std::string_view::npos;
       start = text.find(" resource ", start + 1)) {
    const std::string_view line = text.substr(start, text.find('\n', start) - start);
    const std::string_view name = line.substr(line.rfind(' ') + 1);
    if (const std::size_t slash = name.find('/'); slash != std::string_view::npos) {
      resources.push_back(
          {std::string{name.substr(0, slash)}, std::string{name.substr(slash + 1)}});
    }
  }
  return resources;
}

std::vector<std::string> tcp_interfaces_in_use(std::string_view text) {
  std::vector<std::string> interfaces;
  for (const Resource& resource : resources_listed_in(text)) {
    if (is_rdma(resource.transport)) {
      return {};
    }
    if (resource.transport == "tcp") {
      interfaces.push_back(resource.device);
    }
  }
  return interfaces;
}

}  // namespace weft::btl_ucx
