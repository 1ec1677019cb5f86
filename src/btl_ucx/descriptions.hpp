// Reads the facts that UCX gives only as text for people.
#pragma once

#include <cstdio>
#include <functional>
#include <string>

namespace weft::btl_ucx {

std::string text_printed_by(const std::function<void(std::FILE*)>& print);

}  // namespace weft::btl_ucx
