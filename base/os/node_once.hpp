// Lets one of a node's processes do slow work for all that want it at the same time.
#pragma once

#include <functional>
#include <string>

namespace weft::base {

// The first caller with this key runs `work`, and gives the result to the user's other processes
// that have asked meanwhile. A caller that comes later, or is given nothing, runs `work` itself.
std::string once_on_node(const std::string& key, const std::function<std::string()>& work);

}  // namespace weft::base
