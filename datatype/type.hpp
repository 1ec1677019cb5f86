// An MPI datatype, and the Buffer that an address, a count and a datatype describe.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/immovable.hpp"
#include "datatype/buffer.hpp"
#include "datatype/layout.hpp"
#include "datatype/portable.hpp"
#include "datatype/scalar.hpp"
#include "datatype/shape.hpp"

namespace weft::datatype {

class Type;
using SharedType = std::shared_ptr<Type>;

inline constexpr int nesting_limit = 1024;

// What only a predefined type has.
struct Primitive {
  Scalar scalar;
  Family family;
  std::uint8_t bytes;
  std::uint8_t external_bytes;  // In the external32 representation.
};

// `count` elements of a type, within another type's signature.
struct Part {
  std::size_t count;
  std::shared_ptr<const Type> type;
};

// The standard's type map, in a form whose size does not depend on the counts in it.
struct TypeMap : Shape {
  std::vector<Part> signature;  // Empty for a basic type.
  std::size_t basic_elements = 0;
  std::size_t external_bytes = 0;
  const Primitive* primitive = nullptr;  // Of the one predefined type that it is made of, if so.
  int nesting = 0;
};

// The constructor call that made a type, as MPI_Type_get_contents reports it.
struct Contents {
  int combiner = MPI_COMBINER_NAMED;
  std::vector<int> integers;
  std::vector<MPI_Aint> addresses;
  std::vector<MPI_Count> large_counts;
  std::vector<SharedType> types;
};

// Always owned by a shared_ptr. A Buffer keeps what it needs, so it may outlive its type.
class Type : public std::enable_shared_from_this<Type>, base::Immovable {
 public:
  // Throws if it is nested too deeply.
  Type(TypeMap map, Contents contents);

  // Null unless `handle` is one of the ABI's constants, other than MPI_DATATYPE_NULL.
  static Type* predefined(MPI_Datatype handle) {
    const std::uintptr_t index = address_bits(handle) - address_bits(MPI_DATATYPE_NULL);
    return index < predefined_.size() ? predefined_[index] : nullptr;
  }

  std::size_t size() const { return size_; }
  std::int64_t extent() const { return map_.bounds.extent(); }
  const TypeMap& map() const { return map_; }
  const Contents& contents() const { return contents_; }

  // Whether any number of elements are one run of bytes, in order.
  bool dense() const { return layout_ == nullptr; }

  bool committed() const { return committed_; }
  void commit() { committed_ = true; }

  // What a user's reduction function is given.
  MPI_Datatype handle() const { return handle_; }
  void set_handle(MPI_Datatype handle) { handle_ = handle; }

  // While the result lives, so does the type, and its handle must stay valid even if it is freed.
  std::shared_ptr<const Type> retain_handle() const;
  bool handle_is_retained() const { return !retained_.expired(); }

  const std::string& name() const { return name_; }
  void set_name(std::string name) { name_ = std::move(name); }

  // Throws for a count that is negative, or so large that a size or a displacement would overflow.
  std::size_t packed_bytes(std::int64_t count) const {
    if (static_cast<std::uint64_t>(count) > count_limit_) {
      throw_invalid_count(count);
    }
    return static_cast<std::size_t>(count) * size_;
  }

  // Where to ask what kind of memory a buffer is: `origin` may be MPI_BOTTOM or lie outside it.
  std::byte* first_byte(const void* origin) const { return displaced(origin, first_displacement_); }

  // From the lowest byte of `count` elements to their highest. They have some bytes.
  base::Bytes true_span(const void* origin, std::int64_t count) const {
    const std::int64_t last = (count - 1) * extent();
    return {displaced(origin, map_.true_bounds.lower + std::min<std::int64_t>(last, 0)),
            static_cast<std::size_t>(map_.true_bounds.extent() + std::abs(last))};
  }

  // `count` elements as host memory. If it has any bytes, the caller sets `device` to the context
  // of its true span. Throws for a bad count, a null buffer and a type that is not committed.
  Buffer buffer(const void* origin, std::int64_t count) const {
    const std::size_t bytes = packed_bytes(count);
    if (!committed_ || (bytes != 0 && address_bits(first_byte(origin)) < lowest_address)) {
      throw_invalid_buffer();
    }
    if (dense() || bytes <= leading_run_bytes_) {
      return {.address = first_byte(origin), .bytes = bytes};
    }
    return {.address = displaced(origin, 0), .bytes = bytes, .layout = layout_};
  }

 private:
  using PredefinedTable = std::array<Type*, 256>;

  // Nothing is ever mapped in the first page, where null and MPI_IN_PLACE point.
  static constexpr std::uintptr_t lowest_address = 4096;

  static PredefinedTable make_predefined() noexcept;
  [[noreturn]] void throw_invalid_count(std::int64_t count) const;
  [[noreturn]] void throw_invalid_buffer() const;

  static const PredefinedTable predefined_;

  std::size_t size_;
  std::uint64_t count_limit_;
  std::int64_t first_displacement_ = 0;
  std::size_t leading_run_bytes_ = 0;
  std::shared_ptr<const Layout> layout_;  // Of any number of elements; null if dense.
  bool committed_ = false;

  MPI_Datatype handle_ = MPI_DATATYPE_NULL;
  mutable std::weak_ptr<const Type> retained_;
  TypeMap map_;
  Contents contents_;
  std::string name_;
};

}  // namespace weft::datatype
