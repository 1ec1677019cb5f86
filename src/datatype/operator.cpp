#include "datatype/operator.hpp"

#include <array>

#include "base/error.hpp"
#include "datatype/type.hpp"

namespace weft::datatype {
namespace {

bool allows(Family family, Operation operation) {
  const bool integer = family == Family::signed_integer || family == Family::unsigned_integer;
  switch (operation) {
    case Operation::sum:
    case Operation::product:
      return integer || family == Family::real || family == Family::complex;
    case Operation::minimum:
    case Operation::maximum:
    case Operation::signed_minimum:
    case Operation::signed_maximum:
      return integer || family == Family::real;
    case Operation::logical_and:
    case Operation::logical_or:
    case Operation::logical_xor:
      return integer || family == Family::logical;
    case Operation::bitwise_and:
    case Operation::bitwise_or:
    case Operation::bitwise_xor:
      return integer;
    case Operation::minimum_location:
    case Operation::maximum_location:
      return family == Family::pair;
  }
  return false;
}

Operation signed_form(Operation operation) {
  if (operation == Operation::minimum) {
    return Operation::signed_minimum;
  }
  return operation == Operation::maximum ? Operation::signed_maximum : operation;
}

}  // namespace

Operator* Operator::predefined(MPI_Op handle) {
  using Table = std::array<Operator*, 32>;
  const auto index_of = [](MPI_Op op) { return address_bits(op) - address_bits(MPI_OP_NULL); };

  // The operators are never destroyed, because a program's exit handlers may still call MPI.
  static const Table table = [&] {
    Table made{};
    made[index_of(MPI_SUM)] = new Operator{"MPI_SUM", Operation::sum};
    made[index_of(MPI_PROD)] = new Operator{"MPI_PROD", Operation::product};
    made[index_of(MPI_MIN)] = new Operator{"MPI_MIN", Operation::minimum};
    made[index_of(MPI_MAX)] = new Operator{"MPI_MAX", Operation::maximum};
    made[index_of(MPI_LAND)] = new Operator{"MPI_LAND", Operation::logical_and};
    made[index_of(MPI_LOR)] = new Operator{"MPI_LOR", Operation::logical_or};
    made[index_of(MPI_LXOR)] = new Operator{"MPI_LXOR", Operation::logical_xor};
    made[index_of(MPI_BAND)] = new Operator{"MPI_BAND", Operation::bitwise_and};
    made[index_of(MPI_BOR)] = new Operator{"MPI_BOR", Operation::bitwise_or};
    made[index_of(MPI_BXOR)] = new Operator{"MPI_BXOR", Operation::bitwise_xor};
    made[index_of(MPI_MINLOC)] = new Operator{"MPI_MINLOC", Operation::minimum_location};
    made[index_of(MPI_MAXLOC)] = new Operator{"MPI_MAXLOC", Operation::maximum_location};
    made[index_of(MPI_REPLACE)] = new Operator{"MPI_REPLACE", std::nullopt};
    made[index_of(MPI_NO_OP)] = new Operator{"MPI_NO_OP", std::nullopt};
    return made;
  }();
  return index_of(handle) < table.size() ? table[index_of(handle)] : nullptr;
}

Operation Operator::operation_on(const Type& type) const {
  if (!operation_) {
    base::fail(MPI_ERR_OP, "{} is only for one-sided operations", name_);
  }
  const Primitive* primitive = type.map().primitive;
  if (primitive == nullptr) {
    base::fail(MPI_ERR_OP, "{} needs a datatype made of one predefined type; use MPI_Op_create",
               name_);
  }
  if (!allows(primitive->family, *operation_)) {
    base::fail(MPI_ERR_OP, "{} is not defined for {}", name_,
               type.name().empty() ? "the elements of this datatype" : type.name().c_str());
  }
  return primitive->family == Family::signed_integer ? signed_form(*operation_) : *operation_;
}

void Operator::call(const std::byte* left, std::byte* right, int count, const Type& type) const {
  MPI_Datatype handle = type.handle();
  auto* const input = const_cast<std::byte*>(left);
  if (large_function_ != nullptr) {
    MPI_Count large_count = count;
    large_function_(input, right, &large_count, &handle);
  } else {
    function_(input, right, &count, &handle);
  }
}

}  // namespace weft::datatype
