// The elements of a tool's buffer, which may have any alignment.
#pragma once

#include <cstddef>
#include <cstring>

namespace weft::mpit {

template <class Element>
Element load_element(const void* buffer, std::size_t index) {
  Element element;
  std::memcpy(&element, static_cast<const std::byte*>(buffer) + index * sizeof element,
              sizeof element);
  return element;
}

template <class Element>
void store_element(void* buffer, std::size_t index, Element element) {
  std::memcpy(static_cast<std::byte*>(buffer) + index * sizeof element, &element, sizeof element);
}

}  // namespace weft::mpit
