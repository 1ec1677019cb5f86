#include "mpi/io/agreement.hpp"

#include <string>
#include <vector>

#include "coll/values.hpp"
#include "datatype/op/reducer.hpp"

namespace weft::io {
namespace {

// Each field is reduced to its maximum.
struct ErrorSummary {
  std::int64_t failed_rank_from_end;
  std::int64_t value;
  std::int64_t inverted_value;
};

base::Task<> throw_error_of(coll::Call call, coll::Rank failed_rank, const base::Error* own) {
  const bool is_failed_rank = call.rank() == failed_rank;
  const std::string_view text = is_failed_rank ? own->what() : "";
  const int own_code = is_failed_rank ? own->code() : MPI_SUCCESS;
  const int code = co_await coll::bcast_value(call, own_code, failed_rank);
  auto bcast_cause =
      coll::bcast_list(call, std::vector<char>{text.begin(), text.end()}, failed_rank);
  const std::vector<char> cause = co_await bcast_cause;
  base::fail(code, "{}{}", is_failed_rank ? "" : base::format("on rank {}: ", failed_rank),
             std::string_view{cause.data(), cause.size()});
}

}  // namespace

base::Task<> agree(coll::Call call, const base::FirstError& own, MustMatch must_match) {
  const ErrorSummary summary{own.error() != nullptr ? call.size() - call.rank() : 0,
                             must_match.value, ~must_match.value};
  ErrorSummary outcome{};
  const coll::OrInPlace<coll::Buffer> send = coll::buffer_of(summary);
  const coll::Buffer receive = coll::buffer_of(outcome);
  const datatype::Reducer maximum{*datatype::Operator::predefined(MPI_MAX),
                                  *datatype::Type::predefined(MPI_INT64_T)};
  co_await coll::allreduce(call, send, receive, maximum);
  if (outcome.failed_rank_from_end != 0) {
    const auto failed_rank = static_cast<coll::Rank>(call.size() - outcome.failed_rank_from_end);
    co_await throw_error_of(call, failed_rank, own.error());
  }
  if (outcome.value != ~outcome.inverted_value) {
    base::fail(MPI_ERR_NOT_SAME, "the {} must be the same on every rank, and is not",
               must_match.name);
  }
}

}  // namespace weft::io
