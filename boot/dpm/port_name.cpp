#include "boot/dpm/port_name.hpp"

#include <arpa/inet.h>

#include <array>
#include <span>

#include "base/error.hpp"

namespace weft::boot {
namespace {

constexpr std::string_view port_name_opening = "weft";
constexpr std::size_t fields_before_addresses = 4;

// The message leaves out the text, which may be a damaged name with its secret intact.
template <class Value>
Value well_formed(const std::optional<Value>& field) {
  if (!field) {
    base::fail(MPI_ERR_PORT, "the port name is not one that Weft's MPI_Open_port has made");
  }
  return *field;
}

std::optional<std::vector<std::string_view>> fields_of_port_name(std::string_view text) {
  std::vector<std::string_view> fields = base::split(base::trim(text), ":");
  if (fields.size() < fields_before_addresses ||
      fields.size() > fields_before_addresses + PortName::most_addresses ||
      fields.front() != port_name_opening) {
    return std::nullopt;
  }
  return fields;
}

}  // namespace

std::string PortName::text() const {
  std::string name = base::format("{}:{}:{}:{}", port_name_opening, base::to_text(identity),
                                  base::to_text(secret), tcp_port);
  for (const in_addr_t address : addresses) {
    std::array<char, INET_ADDRSTRLEN> dotted{};
    name += base::format(":{}", inet_ntop(AF_INET, &address, dotted.data(), dotted.size()));
  }
  return name;
}

PortName PortName::parse(std::string_view text) {
  const std::vector<std::string_view> fields = well_formed(fields_of_port_name(text));
  PortName name{.identity = well_formed(base::parse_socket_name(fields[1])),
                .secret = well_formed(base::parse_socket_name(fields[2])),
                .tcp_port = well_formed(base::parse_integer<std::uint16_t>(fields[3]))};
  for (const std::string_view address : std::span{fields}.subspan(fields_before_addresses)) {
    name.addresses.push_back(well_formed(parse_address(address)));
  }
  return name;
}

std::optional<in_addr_t> parse_address(std::string_view text) {
  in_addr_t address = 0;
  const bool is_valid = inet_pton(AF_INET, std::string{text}.c_str(), &address) == 1;
  return is_valid ? std::optional{address} : std::nullopt;
}

}  // namespace weft::boot
